#pragma once

#include <map>
#include <set>
#include <vector>

#include "proto/wire/nvrtc_call.hpp"
#include "proto/worker/source_pack.hpp"
#include "server/worker/sandbox/file_view.hpp"

namespace kiln::server {

/// Shows NVRTC a program's files under the program's own paths, and nothing else. It records what
/// NVRTC looks for, and which of the call's locations the result comes to depend on.
class CallerView : public FileView {
 public:
  /// `call` and `files` must outlive it. `order` has the aliases.
  CallerView(const proto::NvrtcCall& call, const proto::NvrtcOptions& options,
             const orders::OrderT& order, const proto::SourcePack& files, bool minds_named_file);

  std::string admit(std::string path, bool opening) override;
  void status_of(const std::string& real, struct stat& status) const override;
  [[nodiscard]] std::optional<std::string_view> text_of(const std::string& real) const override;
  [[nodiscard]] std::string_view working_folder() const override { return call_.working_folder; }
  [[nodiscard]] bool fixes_process_id() const override { return false; }

  /// `text` goes into the result, so the result depends on each location that it spells.
  void note_shown(std::string_view text);

  /// NVRTC reads `text`. An include in it may reach a location's files by a way that would lead
  /// elsewhere if the location moved.
  void note_read(std::string_view text);

  void depend_on(proto::Locations::Index location) { used_.insert(location); }
  void depend_on_all();
  [[nodiscard]] bool depends_on(proto::Locations::Index location) const {
    return used_.contains(location);
  }

  /// Throws Error if a fault hid a file that may exist.
  [[nodiscard]] orders::LookupsT lookups() const;

 private:
  // A folder in which NVRTC searches.
  struct Root {
    std::string path;
    std::string entry;  // Empty if the client has not gathered it.
    proto::Locations::Index location = 0;
  };

  // The name by which an include leads from one root down towards another.
  struct Descent {
    std::string name;
    proto::Locations::Index outer = 0;
    proto::Locations::Index inner = 0;
  };

  [[nodiscard]] std::string plain(std::string_view path) const;
  [[nodiscard]] std::string folder_for(const std::string& path, const char* if_not_gathered) const;
  void add_descents();
  std::string look_up(const std::string& path, bool is_recorded);

  const proto::NvrtcCall& call_;
  const proto::SourcePack& files_;
  proto::Locations locations_;
  bool minds_named_file_;
  std::vector<Root> roots_;  // The innermost first.
  std::vector<Descent> descents_;
  std::map<std::string, std::int64_t> dates_;
  std::set<std::string> lookups_;
  std::set<std::string> read_;
  proto::Locations::Set used_;
};

}  // namespace kiln::server
