#include "client/c/errors.hpp"

namespace kiln::c {
namespace {

// Made at load, since there is no memory when it is needed.
kiln_error* out_of_memory() {
  static kiln_error& error = *new kiln_error{{ErrorCode::internal, "Out of memory."}};
  return &error;
}
[[maybe_unused]] const kiln_error* const made_at_load = out_of_memory();

}  // namespace

kiln_error* current_error() noexcept try {
  try {
    throw;
  } catch (const Error& error) {
    return new kiln_error{error};
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::length_error&) {
    return new kiln_error{{ErrorCode::invalid_argument, "A size or a count is too large."}};
  } catch (const std::exception& error) {
    return new kiln_error{{ErrorCode::internal, error.what()}};
  } catch (...) {
    return new kiln_error{{ErrorCode::internal, "An unknown exception."}};
  }
} catch (...) {
  return out_of_memory();
}

}  // namespace kiln::c

int32_t kiln_error_code(const kiln_error* error) {
  return error != nullptr ? static_cast<int32_t>(error->value.code()) + 1 : KILN_OK;
}

const char* kiln_error_message(const kiln_error* error) {
  return error != nullptr ? error->value.what() : "";
}

const char* kiln_error_log(const kiln_error* error) {
  return error != nullptr ? error->value.log().c_str() : "";
}

void kiln_error_free(kiln_error* error) {
  if (error != kiln::c::out_of_memory()) delete error;
}
