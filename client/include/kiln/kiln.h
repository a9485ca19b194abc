/* Kiln for C99, and for the languages that call C. Link with -lkiln-c.
 *
 * The ABI is stable: later releases only add functions, constants and fields at the ends of
 * structs.
 *
 * - A function that can fail returns null, or an error for kiln_error_free. A handle that it was to
 *   give is then null.
 * - Every handle that you are given is yours to free, in any order. Freeing null does nothing.
 *   Threads can share a handle.
 * - Set a struct's `size` to its sizeof, and whatever you do not need to zero. Kiln takes the
 * fields that a smaller struct lacks to be zero. In a larger one, it refuses a field that it does
 * not know unless that is zero, and fills such a field with zero.
 * - Strings end with a NUL. Kiln copies what it keeps of yours. What it points you to is valid
 *   until you free the handle that you asked.
 *
 * The comments in <kiln/kiln.hpp>'s headers hold for the things of the same name here. */
#ifndef KILN_KILN_H
#define KILN_KILN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct CUfunc_st;
struct CUlaunchAttribute_st;
struct CUstream_st;

typedef struct kiln_artifact kiln_artifact;
typedef struct kiln_client kiln_client;
typedef struct kiln_error kiln_error;
typedef struct kiln_kernel kiln_kernel;
typedef struct kiln_module kiln_module;
typedef struct kiln_source kiln_source;

typedef struct kiln_strings {
  const char* const* items;
  size_t count;
} kiln_strings;

/** Give all three extents. All zeros means "not given". */
typedef struct kiln_dim3 {
  uint32_t x;
  uint32_t y;
  uint32_t z;
} kiln_dim3;

/** For a switch whose default depends on the case. */
enum { KILN_DEFAULT = 0, KILN_YES = 1, KILN_NO = 2 };

/** In place of a device's number: this thread's context, or if it has none, device 0's. */
enum { KILN_CURRENT_CONTEXT = -1 };

/** The library's release, such as "0.2.0". */
const char* kiln_version(void);

/* ---- Errors ---- */

/** Later releases may add more. */
enum {
  KILN_OK = 0,
  KILN_ERROR_INTERNAL = 1, /**< Also a lack of memory. */
  KILN_ERROR_INVALID_ARGUMENT = 2,
  KILN_ERROR_NOT_FOUND = 3,
  KILN_ERROR_COMPILE_FAILED = 4,
  KILN_ERROR_UNSUPPORTED_TARGET = 5,
  KILN_ERROR_NO_DEVICE = 6,
  KILN_ERROR_LIMIT_EXCEEDED = 7,
  KILN_ERROR_WORKER_CRASHED = 8,
  KILN_ERROR_NO_DAEMON = 9,
  KILN_ERROR_DEADLINE_EXCEEDED = 10,
  KILN_ERROR_PROTOCOL = 11,
  KILN_ERROR_INVALID_LAUNCH = 12,
  KILN_ERROR_DRIVER = 13,
  KILN_ERROR_FORKED = 14,
  KILN_ERROR_PERMISSION_DENIED = 15,
  KILN_ERROR_OVERLOADED = 16
};

/** For null, these give KILN_OK and empty strings. The message ends with the compiler's log. */
int32_t kiln_error_code(const kiln_error* error);
const char* kiln_error_message(const kiln_error* error);
const char* kiln_error_log(const kiln_error* error);
void kiln_error_free(kiln_error* error);

/* ---- Sources ---- */

/** A kernel that the daemon serves: `name`, or `library:name`. */
kiln_error* kiln_source_library(const char* name, kiln_source** source);

/** A source file, or an object to link. */
kiln_error* kiln_source_file(const char* path, kiln_source** source);

/** In these two, `name` is what messages call it, and may be null. */
kiln_error* kiln_source_text(const char* code, const char* name, kiln_source** source);
kiln_error* kiln_source_object(const void* bytes, size_t size, const char* name,
                               kiln_source** source);

/** A copy in which `#include "name"` finds `code`. */
kiln_error* kiln_source_with_header(const kiln_source* source, const char* name, const char* code,
                                    kiln_source** copy);

/** A copy whose files are read now and never again. `include_dirs` may be null. */
kiln_error* kiln_source_snapshot(const kiln_source* source, const kiln_strings* include_dirs,
                                 kiln_source** copy);

void kiln_source_free(kiln_source* source);

/* ---- Compiling ---- */

typedef struct kiln_client_options {
  size_t size;
  const char* socket;
  kiln_strings libraries;
  const char* daemon_user;
  uint64_t timeout_ms;
  uint64_t connect_timeout_ms;
  uint64_t autostart; /**< KILN_DEFAULT, KILN_YES or KILN_NO. */
} kiln_client_options;

enum { KILN_NO_PRUNE = 1, KILN_STRICT = 2, KILN_NO_LTO = 4 };

/** One compile. Only `size` and `source` are required. */
typedef struct kiln_request {
  size_t size;
  const kiln_source* source;
  kiln_strings kernels; /**< Name expressions: `gemm<float, 128>`. */
  const char* target;
  kiln_strings include_dirs;
  kiln_strings defines;
  kiln_strings flags;
  kiln_strings without;
  const char* toolchain;
  const char* compiler;
  kiln_source* const* link;
  size_t link_count;
  const char* emit;
  uint64_t timeout_ms;
  uint64_t switches; /**< A sum of KILN_NO_PRUNE, KILN_STRICT and KILN_NO_LTO. */
} kiln_request;

/** Connects, and starts a daemon if the options allow. They may be null. */
kiln_error* kiln_client_open(const kiln_client_options* options, kiln_client** client);

/** Needs no GPU if the request names a target. */
kiln_error* kiln_client_compile(const kiln_client* client, const kiln_request* request,
                                kiln_artifact** artifact);

/** The request's one kernel, loaded in the primary context of `device`. Equal requests share one
 * module. */
kiln_error* kiln_client_kernel(const kiln_client* client, const kiln_request* request,
                               int32_t device, kiln_kernel** kernel);

/** A new module, whose variables are its own. */
kiln_error* kiln_client_load(const kiln_client* client, const kiln_request* request, int32_t device,
                             kiln_module** module);

void kiln_client_free(kiln_client* client);

/* ---- Code and facts ---- */

enum {
  KILN_FORMAT_CUBIN = 0,
  KILN_FORMAT_PTX = 1,
  KILN_FORMAT_LTOIR = 2,
  KILN_FORMAT_RELOCATABLE = 3
};

/** Later releases may add more. */
enum {
  KILN_ORIGIN_COMPILED = 0,
  KILN_ORIGIN_JOINED = 1,
  KILN_ORIGIN_MEMORY = 2,
  KILN_ORIGIN_DISK = 3,
  KILN_ORIGIN_BUNDLE = 4,
  KILN_ORIGIN_SHARED = 5
};

typedef struct kiln_artifact_info {
  size_t size;
  const char* code; /**< A NUL follows its `code_size` bytes. */
  size_t code_size;
  uint32_t format;
  uint32_t origin;
  const char* target;
  const char* toolchain;
  const char* compiler;
  const char* key;
  const char* variant;
  const char* log;
  kiln_strings notes;
  kiln_strings features;
  kiln_strings kernels; /**< Their names, in the order of kiln_artifact_describe_kernel. */
  kiln_strings variables;
} kiln_artifact_info;

typedef struct kiln_kernel_info {
  size_t size;
  const char* name;
  const char* symbol;
  const uint32_t* parameter_sizes;
  size_t parameter_count;
  uint32_t registers;
  uint32_t static_shared_bytes;
  uint32_t local_bytes;
  uint32_t max_threads;
  kiln_dim3 block;
  kiln_dim3 cluster;
  uint32_t cooperative;
  uint32_t grid_in_clusters;
} kiln_kernel_info;

kiln_error* kiln_artifact_describe(const kiln_artifact* artifact, kiln_artifact_info* info);
kiln_error* kiln_artifact_describe_kernel(const kiln_artifact* artifact, size_t index,
                                          kiln_kernel_info* info);
void kiln_artifact_free(kiln_artifact* artifact);

/* ---- Modules ---- */

kiln_error* kiln_module_load(const kiln_artifact* artifact, int32_t device, kiln_module** module);
kiln_error* kiln_module_artifact(const kiln_module* module, kiln_artifact** artifact);

/** With a null `name`, the module's only kernel. */
kiln_error* kiln_module_kernel(const kiln_module* module, const char* name, kiln_kernel** kernel);

/** A variable's address on the device, and its size. Either result may be null. */
kiln_error* kiln_module_variable(const kiln_module* module, const char* name, void** address,
                                 size_t* size);

/** Copy to or from the start of a variable. They block, and are ordered on the default stream. */
kiln_error* kiln_module_write(const kiln_module* module, const char* name, const void* bytes,
                              size_t size);
kiln_error* kiln_module_read(const kiln_module* module, const char* name, void* bytes, size_t size);

void kiln_module_free(kiln_module* module);

/* ---- Launching ---- */

enum {
  KILN_KIND_ANY = 0,
  KILN_KIND_INTEGER = 1, /**< Also a pointer. */
  KILN_KIND_FLOATING = 2,
  KILN_KIND_BFLOAT16 = 3
};

/** It must have its parameter's size, and its kind unless that is KILN_KIND_ANY. */
typedef struct kiln_argument {
  const void* value;
  uint32_t size;
  uint32_t kind;
} kiln_argument;

typedef struct kiln_launch_config {
  size_t size;
  kiln_dim3 grid;
  kiln_dim3 block;
  kiln_dim3 cluster;
  uint32_t cooperative;       /**< KILN_DEFAULT, KILN_YES or KILN_NO. */
  struct CUstream_st* stream; /**< Null is the legacy default stream. */
  size_t shared_bytes;        /**< Zero is the library's default, unless `switches` says no. */
  uint64_t switches;          /**< A sum of the two constants below. */
  const struct CUlaunchAttribute_st* attributes;
  size_t attribute_count;
} kiln_launch_config;

enum { KILN_DEPENDENT_LAUNCH = 1, KILN_NO_DEFAULT_SHARED_BYTES = 2 };

typedef struct kiln_occupancy {
  size_t size;
  uint32_t blocks_per_multiprocessor;
  uint32_t resident_blocks;
} kiln_occupancy;

/** Checks the launch and queues it, whichever context is current. With at most 64 arguments, it
 * allocates nothing unless it fails or is captured. */
kiln_error* kiln_kernel_launch(const kiln_kernel* kernel, const kiln_launch_config* config,
                               const kiln_argument* arguments, size_t count);

kiln_error* kiln_kernel_occupancy(const kiln_kernel* kernel, const kiln_launch_config* config,
                                  kiln_occupancy* occupancy);
kiln_error* kiln_kernel_describe(const kiln_kernel* kernel, kiln_kernel_info* info);
kiln_error* kiln_kernel_artifact(const kiln_kernel* kernel, kiln_artifact** artifact);

/** The CUfunction. */
kiln_error* kiln_kernel_function(const kiln_kernel* kernel, struct CUfunc_st** function);

void kiln_kernel_free(kiln_kernel* kernel);

#ifdef __cplusplus
}
#endif

#endif
