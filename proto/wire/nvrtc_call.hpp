#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "proto/values/nvrtc_options.hpp"
#include "proto/wire/messages.hpp"

/// What the client, the daemon and the worker agree on about a program's own call of NVRTC.
namespace kiln::proto {

/// The entries that a task has for the texts that the program hands to NVRTC.
inline constexpr std::string_view call_source = "@0/.source";
std::string call_header(std::size_t index);

/// The working folder of a call whose options do not show paths.
inline constexpr std::string_view hidden_working_folder = "/kiln-working-folder";

/// The paths of a call that tell where it is made, and not what it compiles. Most results do not
/// depend on them, so a key covers only those that its result does depend on.
///
/// An artifact's failed look-up that is in no tree reads "$N/rest", for `rest` under location N.
struct Locations {
  using Index = std::uint32_t;
  using Set = std::set<Index>;

  static constexpr Index working_folder = 0;
  static constexpr Index shell_folder = 1;
  static constexpr Index name_folder = 2;
  static constexpr Index file_name = 3;
  static constexpr Index first_include_dir = 4;

  Locations(const NvrtcCall& call, const NvrtcOptions& options);

  std::vector<std::string> values;

  /// Those that the result is taken to depend on, whatever the compile shows. A relative folder is
  /// one, and so is a path that NVRTC might spell in another way.
  Set always;

  /// Whether NVRTC searches the location, and knows it by an absolute path.
  [[nodiscard]] bool is_absolute_folder(Index location) const;
};

/// An absolute path with no `.` and no doubled slash, in which releases of NVRTC differ. The key
/// and the worker both compare folders in this form.
std::string comparable_path(std::string_view path);

/// Whether NVRTC's look at the file that has the program's name can change the result. It goes into
/// a line table, and tells `#pragma once` which file the source is.
bool minds_named_file(const NvrtcOptions& options, std::string_view source);

}  // namespace kiln::proto
