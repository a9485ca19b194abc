// The typedefs that a source uses with no include. An option can define a macro, but no type.
__KILN_SUPPLIED_TYPES
