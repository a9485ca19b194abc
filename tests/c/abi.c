// The ABI of <kiln/kiln.h>, which programs in the field depend on. This file compiles only while
// the header agrees with it. Add lines, and change none but the size of a struct that has a `size`.

#include <kiln/kiln.h>

#define PIN(condition) extern const char pinned[(condition) ? 1 : -1]
#define FIELD(owner, name, type, offset)   \
  PIN(offsetof(owner, name) == (offset) && \
      __builtin_types_compatible_p(__typeof__(((owner*)0)->name), type))

PIN(KILN_DEFAULT == 0);
PIN(KILN_YES == 1);
PIN(KILN_NO == 2);
PIN(KILN_CURRENT_CONTEXT == -1);
PIN(KILN_OK == 0);
PIN(KILN_ERROR_INTERNAL == 1);
PIN(KILN_ERROR_INVALID_ARGUMENT == 2);
PIN(KILN_ERROR_NOT_FOUND == 3);
PIN(KILN_ERROR_COMPILE_FAILED == 4);
PIN(KILN_ERROR_UNSUPPORTED_TARGET == 5);
PIN(KILN_ERROR_NO_DEVICE == 6);
PIN(KILN_ERROR_LIMIT_EXCEEDED == 7);
PIN(KILN_ERROR_WORKER_CRASHED == 8);
PIN(KILN_ERROR_NO_DAEMON == 9);
PIN(KILN_ERROR_DEADLINE_EXCEEDED == 10);
PIN(KILN_ERROR_PROTOCOL == 11);
PIN(KILN_ERROR_INVALID_LAUNCH == 12);
PIN(KILN_ERROR_DRIVER == 13);
PIN(KILN_ERROR_FORKED == 14);
PIN(KILN_ERROR_PERMISSION_DENIED == 15);
PIN(KILN_ERROR_OVERLOADED == 16);
PIN(KILN_NO_PRUNE == 1);
PIN(KILN_STRICT == 2);
PIN(KILN_NO_LTO == 4);
PIN(KILN_FORMAT_CUBIN == 0);
PIN(KILN_FORMAT_PTX == 1);
PIN(KILN_FORMAT_LTOIR == 2);
PIN(KILN_FORMAT_RELOCATABLE == 3);
PIN(KILN_ORIGIN_COMPILED == 0);
PIN(KILN_ORIGIN_JOINED == 1);
PIN(KILN_ORIGIN_MEMORY == 2);
PIN(KILN_ORIGIN_DISK == 3);
PIN(KILN_ORIGIN_BUNDLE == 4);
PIN(KILN_ORIGIN_SHARED == 5);
PIN(KILN_KIND_ANY == 0);
PIN(KILN_KIND_INTEGER == 1);
PIN(KILN_KIND_FLOATING == 2);
PIN(KILN_KIND_BFLOAT16 == 3);
PIN(KILN_DEPENDENT_LAUNCH == 1);
PIN(KILN_NO_DEFAULT_SHARED_BYTES == 2);

FIELD(kiln_strings, items, const char* const*, 0);
FIELD(kiln_strings, count, size_t, 8);
PIN(sizeof(kiln_strings) == 16);

FIELD(kiln_dim3, x, uint32_t, 0);
FIELD(kiln_dim3, y, uint32_t, 4);
FIELD(kiln_dim3, z, uint32_t, 8);
PIN(sizeof(kiln_dim3) == 12);

FIELD(kiln_client_options, size, size_t, 0);
FIELD(kiln_client_options, socket, const char*, 8);
FIELD(kiln_client_options, libraries, kiln_strings, 16);
FIELD(kiln_client_options, daemon_user, const char*, 32);
FIELD(kiln_client_options, timeout_ms, uint64_t, 40);
FIELD(kiln_client_options, connect_timeout_ms, uint64_t, 48);
FIELD(kiln_client_options, autostart, uint64_t, 56);
PIN(sizeof(kiln_client_options) == 64);

FIELD(kiln_request, size, size_t, 0);
FIELD(kiln_request, source, const kiln_source*, 8);
FIELD(kiln_request, kernels, kiln_strings, 16);
FIELD(kiln_request, target, const char*, 32);
FIELD(kiln_request, include_dirs, kiln_strings, 40);
FIELD(kiln_request, defines, kiln_strings, 56);
FIELD(kiln_request, flags, kiln_strings, 72);
FIELD(kiln_request, without, kiln_strings, 88);
FIELD(kiln_request, toolchain, const char*, 104);
FIELD(kiln_request, compiler, const char*, 112);
FIELD(kiln_request, link, kiln_source* const*, 120);
FIELD(kiln_request, link_count, size_t, 128);
FIELD(kiln_request, emit, const char*, 136);
FIELD(kiln_request, timeout_ms, uint64_t, 144);
FIELD(kiln_request, switches, uint64_t, 152);
PIN(sizeof(kiln_request) == 160);

FIELD(kiln_artifact_info, size, size_t, 0);
FIELD(kiln_artifact_info, code, const char*, 8);
FIELD(kiln_artifact_info, code_size, size_t, 16);
FIELD(kiln_artifact_info, format, uint32_t, 24);
FIELD(kiln_artifact_info, origin, uint32_t, 28);
FIELD(kiln_artifact_info, target, const char*, 32);
FIELD(kiln_artifact_info, toolchain, const char*, 40);
FIELD(kiln_artifact_info, compiler, const char*, 48);
FIELD(kiln_artifact_info, key, const char*, 56);
FIELD(kiln_artifact_info, variant, const char*, 64);
FIELD(kiln_artifact_info, log, const char*, 72);
FIELD(kiln_artifact_info, notes, kiln_strings, 80);
FIELD(kiln_artifact_info, features, kiln_strings, 96);
FIELD(kiln_artifact_info, kernels, kiln_strings, 112);
FIELD(kiln_artifact_info, variables, kiln_strings, 128);
PIN(sizeof(kiln_artifact_info) == 144);

FIELD(kiln_kernel_info, size, size_t, 0);
FIELD(kiln_kernel_info, name, const char*, 8);
FIELD(kiln_kernel_info, symbol, const char*, 16);
FIELD(kiln_kernel_info, parameter_sizes, const uint32_t*, 24);
FIELD(kiln_kernel_info, parameter_count, size_t, 32);
FIELD(kiln_kernel_info, registers, uint32_t, 40);
FIELD(kiln_kernel_info, static_shared_bytes, uint32_t, 44);
FIELD(kiln_kernel_info, local_bytes, uint32_t, 48);
FIELD(kiln_kernel_info, max_threads, uint32_t, 52);
FIELD(kiln_kernel_info, block, kiln_dim3, 56);
FIELD(kiln_kernel_info, cluster, kiln_dim3, 68);
FIELD(kiln_kernel_info, cooperative, uint32_t, 80);
FIELD(kiln_kernel_info, grid_in_clusters, uint32_t, 84);
PIN(sizeof(kiln_kernel_info) == 88);

FIELD(kiln_argument, value, const void*, 0);
FIELD(kiln_argument, size, uint32_t, 8);
FIELD(kiln_argument, kind, uint32_t, 12);
PIN(sizeof(kiln_argument) == 16);

FIELD(kiln_launch_config, size, size_t, 0);
FIELD(kiln_launch_config, grid, kiln_dim3, 8);
FIELD(kiln_launch_config, block, kiln_dim3, 20);
FIELD(kiln_launch_config, cluster, kiln_dim3, 32);
FIELD(kiln_launch_config, cooperative, uint32_t, 44);
FIELD(kiln_launch_config, stream, struct CUstream_st*, 48);
FIELD(kiln_launch_config, shared_bytes, size_t, 56);
FIELD(kiln_launch_config, switches, uint64_t, 64);
FIELD(kiln_launch_config, attributes, const struct CUlaunchAttribute_st*, 72);
FIELD(kiln_launch_config, attribute_count, size_t, 80);
PIN(sizeof(kiln_launch_config) == 88);

FIELD(kiln_occupancy, size, size_t, 0);
FIELD(kiln_occupancy, blocks_per_multiprocessor, uint32_t, 8);
FIELD(kiln_occupancy, resident_blocks, uint32_t, 12);
PIN(sizeof(kiln_occupancy) == 16);

// NOLINTBEGIN(readability-redundant-declaration)
const char* kiln_version(void);
int32_t kiln_error_code(const kiln_error*);
const char* kiln_error_message(const kiln_error*);
const char* kiln_error_log(const kiln_error*);
void kiln_error_free(kiln_error*);
kiln_error* kiln_source_library(const char*, kiln_source**);
kiln_error* kiln_source_file(const char*, kiln_source**);
kiln_error* kiln_source_text(const char*, const char*, kiln_source**);
kiln_error* kiln_source_object(const void*, size_t, const char*, kiln_source**);
kiln_error* kiln_source_with_header(const kiln_source*, const char*, const char*, kiln_source**);
kiln_error* kiln_source_snapshot(const kiln_source*, const kiln_strings*, kiln_source**);
void kiln_source_free(kiln_source*);
kiln_error* kiln_client_open(const kiln_client_options*, kiln_client**);
kiln_error* kiln_client_compile(const kiln_client*, const kiln_request*, kiln_artifact**);
kiln_error* kiln_client_kernel(const kiln_client*, const kiln_request*, int32_t, kiln_kernel**);
kiln_error* kiln_client_load(const kiln_client*, const kiln_request*, int32_t, kiln_module**);
void kiln_client_free(kiln_client*);
kiln_error* kiln_artifact_describe(const kiln_artifact*, kiln_artifact_info*);
kiln_error* kiln_artifact_describe_kernel(const kiln_artifact*, size_t, kiln_kernel_info*);
void kiln_artifact_free(kiln_artifact*);
kiln_error* kiln_module_load(const kiln_artifact*, int32_t, kiln_module**);
kiln_error* kiln_module_artifact(const kiln_module*, kiln_artifact**);
kiln_error* kiln_module_kernel(const kiln_module*, const char*, kiln_kernel**);
kiln_error* kiln_module_variable(const kiln_module*, const char*, void**, size_t*);
kiln_error* kiln_module_write(const kiln_module*, const char*, const void*, size_t);
kiln_error* kiln_module_read(const kiln_module*, const char*, void*, size_t);
void kiln_module_free(kiln_module*);
kiln_error* kiln_kernel_launch(const kiln_kernel*, const kiln_launch_config*, const kiln_argument*,
                               size_t);
kiln_error* kiln_kernel_occupancy(const kiln_kernel*, const kiln_launch_config*, kiln_occupancy*);
kiln_error* kiln_kernel_describe(const kiln_kernel*, kiln_kernel_info*);
kiln_error* kiln_kernel_artifact(const kiln_kernel*, kiln_artifact**);
kiln_error* kiln_kernel_function(const kiln_kernel*, struct CUfunc_st**);
void kiln_kernel_free(kiln_kernel*);
// NOLINTEND(readability-redundant-declaration)

int main(void) {
  return 0;
}
