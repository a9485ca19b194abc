// The checks that server/worker/dialect/layout.cpp inserts. Each takes words that may stand for an
// attribute, lets the preprocessor expand them, and chooses what to do by what they start with.
// `doubt` is a name that nothing declares, or 1 where packing is harmless.

// A word is pasted onto a prefix. If that names a macro, the macro's answer comes second in a list,
// and else the default does.
#define __KILN_SECOND_(first, second, ...) second
#define __KILN_SECOND(...) __KILN_SECOND_(__VA_ARGS__)
#define __KILN_KIND(first, ...) __KILN_SECOND(__KILN_WORD_##first, __KILN_NONE, )
#define __KILN_WORD___attribute__(list) , __KILN_KIND_IN list,
#define __KILN_KIND_IN(first, ...) __KILN_SECOND_IN(__KILN_ATTRIBUTE_##first, __KILN_OTHER, )
#define __KILN_SECOND_IN(...) __KILN_SECOND_IN_(__VA_ARGS__)
#define __KILN_SECOND_IN_(first, second, ...) second
#define __KILN_ATTRIBUTE_aligned(...) , __KILN_ALIGNED,
#define __KILN_ATTRIBUTE___aligned__(...) , __KILN_ALIGNED,
#define __KILN_ATTRIBUTE_packed , __KILN_PACKED,
#define __KILN_ATTRIBUTE___packed__ , __KILN_PACKED,
#define __KILN_ATTRIBUTE_device , __KILN_PLACE,
#define __KILN_ATTRIBUTE_constant , __KILN_PLACE,
#define __KILN_ATTRIBUTE_shared , __KILN_PLACE,
#define __KILN_ATTRIBUTE_managed , __KILN_PLACE,

#define __KILN_JOIN_(kind, action) kind##action
#define __KILN_JOIN(kind, action) __KILN_JOIN_(kind, action)
#define __KILN_DO(action, doubt, ...) \
  __KILN_JOIN(__KILN_KIND(__VA_ARGS__, ), action)(doubt, __VA_ARGS__)

// `__attribute__((aligned(N)))` as `alignas(N)`. A list of more attributes becomes an error.
#define __KILN_AS_ALIGNAS(doubt, ...) __KILN_FROM_##__VA_ARGS__
#define __KILN_FROM___attribute__(list) __KILN_FROM_LIST list
#define __KILN_FROM_LIST(...) __KILN_FROM_##__VA_ARGS__
#define __KILN_FROM_aligned(...) alignas(__VA_ARGS__)
#define __KILN_FROM___aligned__(...) alignas(__VA_ARGS__)

// After a type's closing brace, only an attribute that says where a variable lives means the same.
#define __KILN_AFTER_BRACE(doubt, ...) __KILN_DO(_AFTER_BRACE, doubt, __VA_ARGS__)
#define __KILN_NONE_AFTER_BRACE(doubt, ...)
#define __KILN_PLACE_AFTER_BRACE(doubt, ...)
#define __KILN_ALIGNED_AFTER_BRACE(doubt, ...) __attribute__((aligned(doubt)))
#define __KILN_PACKED_AFTER_BRACE(doubt, ...) __attribute__((aligned(doubt)))
#define __KILN_OTHER_AFTER_BRACE(doubt, ...) __attribute__((aligned(doubt)))

// In a class's head or on a member, an attribute is in two parts. __KILN_FIRST goes where an
// `alignas` must stand, and __KILN_REST takes the attribute's own place.
#define __KILN_FIRST(doubt, ...) __KILN_DO(_FIRST, doubt, __VA_ARGS__)
#define __KILN_ALIGNED_FIRST(doubt, ...) __KILN_AS_ALIGNAS(doubt, __VA_ARGS__)
#define __KILN_PACKED_FIRST(doubt, ...) alignas(0 * doubt)
#define __KILN_NONE_FIRST(doubt, ...)
#define __KILN_PLACE_FIRST(doubt, ...)
#define __KILN_OTHER_FIRST(doubt, ...)

#define __KILN_REST(...) __KILN_DO(_REST, 1, __VA_ARGS__)
#define __KILN_ALIGNED_REST(doubt, ...)
#define __KILN_PACKED_REST(doubt, ...) __VA_ARGS__
#define __KILN_NONE_REST(doubt, ...) __VA_ARGS__
#define __KILN_PLACE_REST(doubt, ...) __VA_ARGS__
#define __KILN_OTHER_REST(doubt, ...) __VA_ARGS__

// Before the semicolon of a member, in a class whose head has the attribute. `check` is the
// arguments of a static_assert, in brackets.
#define __KILN_MEMBER(check, ...) __KILN_DO(_MEMBER, check, __VA_ARGS__)
#define __KILN_PACKED_MEMBER(check, ...) ; static_assert check
#define __KILN_ALIGNED_MEMBER(check, ...)
#define __KILN_NONE_MEMBER(check, ...)
#define __KILN_PLACE_MEMBER(check, ...)
#define __KILN_OTHER_MEMBER(check, ...)

// Whether a member needs no packing, or else is no class and has no alignment from a typedef. A
// template's argument loses that alignment.
#define __KILN_PACKS_ALIKE(member) \
  (alignof(decltype(member)) == 1 || \
   alignof(decltype(member)) == __kiln_plain_alignment<decltype(member)>::value)
#if __cplusplus >= 201103L
template <class T>
struct __kiln_plain_alignment {
  static constexpr unsigned value = __is_class(T) || __is_union(T) ? 0 : alignof(T);
};
template <class T, decltype(sizeof 0) Size>
struct __kiln_plain_alignment<T[Size]> : __kiln_plain_alignment<T> {};
template <class T>
struct __kiln_plain_alignment<T[]> : __kiln_plain_alignment<T> {};
#endif
