# kiln-worker. Each folder is a target, and includes only those that come before it.

find_package(PkgConfig REQUIRED)
pkg_check_modules(kiln_seccomp REQUIRED IMPORTED_TARGET libseccomp>=2.5)

set(w server/worker)
kiln_folder(${w}/preload AS kiln-preload TYPE MODULE LINKS ${CMAKE_DL_LIBS})
kiln_folder(${w}/image USES server/scan)
kiln_folder(${w}/prune USES ${w}/image)
kiln_folder(${w}/dialect USES server/scan proto/worker)
kiln_folder(${w}/signatures USES ${w}/dialect ${w}/image)
kiln_folder(${w}/sandbox USES ${w}/preload server/scan proto/worker LINKS PkgConfig::kiln_seccomp)
kiln_folder(${w}/tools USES ${w}/image ${w}/sandbox)
kiln_folder(${w}/pause USES ${w}/tools)
kiln_folder(${w}/link USES ${w}/pause)
# These replace functions of the C library, so the linker must take them unasked.
kiln_folder(${w}/hooks TYPE OBJECT USES ${w}/tools)
kiln_folder(${w} AS kiln-worker TYPE EXECUTABLE USES ${w}/hooks ${w}/link ${w}/prune ${w}/signatures)

# NVRTC must bind to the hooks.
set_target_properties(kiln-worker PROPERTIES ENABLE_EXPORTS ON)

kiln_private_module(kiln-preload NEEDS_ONLY_LIBC)
