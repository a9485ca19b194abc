#include "client/interpose/nvrtc_build.hpp"

#include <span>

#include "base/file.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace kiln::interpose {
namespace {

// Opens the library that NVRTC's own dlopen(3) of `name` would.
void* open_as(link_map* nvrtc, const std::string& name) {
  constexpr int mode = RTLD_LAZY | RTLD_LOCAL;
  if (void* loaded = ::dlopen(name.c_str(), mode | RTLD_NOLOAD)) return loaded;

  Dl_serinfo sizes{};
  if (::dlinfo(nvrtc, RTLD_DI_SERINFOSIZE, &sizes) != 0) return nullptr;
  std::vector<Dl_serinfo> room((sizes.dls_size / sizeof sizes) + 1, sizes);
  if (::dlinfo(nvrtc, RTLD_DI_SERINFO, room.data()) != 0) return nullptr;
  // That list lacks the loader's cache, which comes before the system's own folders.
  for (const Dl_serpath& folder :
       std::span(room[0].dls_serpath, sizes.dls_cnt)) {  // NOLINT(*-union-access)
    const std::string path = join_path(folder.dls_name, name);
    if (!matches_any(folder.dls_name,
                     "/lib /lib64 /lib/*-linux-gnu /usr/lib /usr/lib64 /usr/lib/*-linux-gnu") &&
        stamp_of(path))
      return ::dlopen(path.c_str(), mode);
  }
  return ::dlopen(name.c_str(), mode);
}

std::string path_of(void* library) {
  return real_path(static_cast<const link_map*>(library)->l_name).value_or("");
}

}  // namespace

proto::NvrtcCall describe_build(const Library& library) {
  // The loader lets a handle be searched only once it has been opened by name.
  void* handle = ::dlopen(library.map->l_name, RTLD_LAZY | RTLD_NOLOAD);
  int (*version)(int*, int*) = nullptr;
  int major = 0;
  int minor = 0;
  if (handle == library.map && bind_symbol(handle, "nvrtcVersion", version))
    version(&major, &minor);
  if (handle != nullptr) ::dlclose(handle);
  if (major < 12)
    throw Error(ErrorCode::not_found, "NVRTC is older than 12.0, or in a namespace of its own.");

  const bool is_alternative = file_name_of(library.map->l_name).starts_with("libnvrtc.alt.");
  const std::string name =
      concat("libnvrtc-builtins", is_alternative ? ".alt" : "", ".so.", major, '.', minor);
  void* builtins = open_as(library.map, name);
  ::dlerror();  // The program must not find an error of Kiln's there.
  if (builtins == nullptr) throw Error(ErrorCode::not_found, concat(name, " was not found."));

  proto::NvrtcCall call;
  call.build = concat(build_id_of(library.map), '+', build_id_of(builtins));
  call.version = (major * 1000) + (minor * 10);
  call.library = path_of(library.map);
  call.builtins = path_of(builtins);
  return call;
}

}  // namespace kiln::interpose
