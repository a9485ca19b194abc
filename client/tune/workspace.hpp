#pragma once

#include "client/tune/rig.hpp"

namespace kiln::client::tune {

/// The memory that candidates write, and the arguments that point them to it.
///
/// Candidates get a copy of each of the caller's arrays, with guards on both sides. If the pointers
/// to an array cannot all be moved, they write the array itself, which is saved first and put back
/// at the end.
class Workspace {
 public:
  /// Throws Error if `kernel` can write through an argument that `problem` does not name.
  Workspace(Rig& rig, const Problem& problem, const KernelInfo& kernel,
            const void* const* arguments);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  [[nodiscard]] const void* const* arguments() const { return arguments_.data(); }

  /// For an address in an output: where candidates write it, and where the caller's value lies.
  [[nodiscard]] DeviceAddress work(DeviceAddress address) const;
  [[nodiscard]] DeviceAddress pristine(DeviceAddress address) const;

  /// Gives every array the caller's values.
  void reset() const;

  void set_guards() const;
  [[nodiscard]] bool has_broken_guard() const;

  /// Whether the last run wrote an array through a pointer that was not moved. Candidates write
  /// that array itself from then on, so the run must be repeated.
  bool adopt_escaped_arrays();

 private:
  // What a kernel can write through one parameter.
  enum class Reach : std::uint8_t {
    nothing,  // A number.
    reads,    // A pointer to const.
    writes,
    fields,  // A struct, which may hold pointers.
    table,   // A pointer to pointers.
    unknown,
  };

  // Eight bytes of an argument that could be a pointer.
  struct Word {
    std::size_t argument = 0;
    std::size_t place = 0;  // Among the argument's words.
    DeviceAddress value = 0;
    Reach reach = Reach::nothing;
    bool may_be_in_map = false;
  };

  // Arrays that overlap lie in one region.
  struct Region {
    DeviceAddress callers = 0;
    std::size_t bytes = 0;
    DeviceAddress work = 0;
    DeviceAddress pristine = 0;

    [[nodiscard]] bool is_in_place() const { return work == callers; }
    [[nodiscard]] bool is_saved() const { return pristine != callers; }
  };

  static Reach reach_of(std::string_view type, const detail::Argument& parameter);

  void add_words(const KernelInfo& kernel, const void* const* arguments);
  void add_regions(const Problem& problem);
  void refuse_unnamed_arrays(const KernelInfo& kernel) const;
  [[nodiscard]] const Region* region_of(DeviceAddress address) const;
  [[nodiscard]] bool is_movable(const Word& word) const;
  [[nodiscard]] bool may_bound(const Word& word) const;
  [[nodiscard]] bool can_move(const Region& region) const;
  void place_regions();
  void move_pointers();
  [[nodiscard]] std::vector<DeviceAddress> guards() const;

  Rig& rig_;
  std::vector<const void*> arguments_;
  std::vector<std::vector<DeviceAddress>> words_of_arguments_;
  std::vector<Word> words_;
  std::vector<DeviceAddress> starts_;  // Of the named arrays, empty ones too.
  std::vector<Region> regions_;
  bool may_hide_pointers_ = false;
};

}  // namespace kiln::client::tune
