#pragma once

#include "server/adapt/draft.hpp"

namespace kiln::server {

/// Which declarations are host code, and which of those device code may depend on. It goes by
/// spelling alone, so it errs towards too many.
class DeviceReach {
 public:
  /// With `all_is_device`, the compiler takes whatever is unmarked for device code.
  DeviceReach(Draft& draft, std::span<const std::string> kernels, bool all_is_device);

  /// Whether it has no mark that only device code has. `__host__ __device__` is no such mark.
  [[nodiscard]] static bool may_be_host(const DraftFile& file, const Declaration& one);

  /// Whether device code could run this function, if it named it.
  [[nodiscard]] bool may_run(const Declaration& one) const;

  /// Whether a kernel or other device code names it, directly or not.
  [[nodiscard]] bool is_named(const Declaration& one) const;

  /// Whether a signature or a type names it, where an error may only rule out an overload.
  [[nodiscard]] bool is_in_a_signature(const Declaration& one) const {
    return in_signatures_.contains(one.name);
  }

  /// Whether device code could find something else under its name, if it were gone.
  [[nodiscard]] bool hides_another(const Declaration& one) const;

  /// Whether device code uses this name only before `::`.
  [[nodiscard]] bool is_only_a_scope(const std::string& name) const {
    return !used_bare_.contains(name);
  }

 private:
  struct Placed {
    const DraftFile* file;
    const Declaration* declaration;
    const Declaration* owner;  // Its class, if any.
  };

  void index(Placed placed);
  [[nodiscard]] bool is_root(const DraftFile& file, const Declaration& one) const;
  void mention(const std::string& name);
  void mention(Tokens tokens, std::string_view own_class = {});
  void mention_all_in(Placed placed);
  [[nodiscard]] bool counts_if_named(const DraftFile& file, const Declaration& one) const;
  void follow(const std::string& name);

  const Draft& draft_;
  bool all_is_device_;
  std::multimap<std::string, Placed, std::less<>> by_name_;
  Names primaries_;          // Declared by more than specialisations.
  Names device_values_;      // Functions and variables that device code can use.
  Names device_prototypes_;  // Their definitions need not repeat `__device__`.
  Names named_;
  Names used_bare_;
  Names in_signatures_;
  std::set<const Declaration*> followed_;
  std::vector<std::string> unfollowed_;
};

}  // namespace kiln::server
