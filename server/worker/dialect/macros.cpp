#include "server/worker/dialect/macros.hpp"

#include <array>
#include <utility>

#include "base/text.hpp"

// A test compares these lists with all that nvcc and NVRTC define. A pattern that is too wide only
// sends a source to nvcc, so families are given whole where no user would pick such a name.
namespace kiln::server {
namespace {

// Language features that NVRTC and g++ gain with the same standard.
constexpr std::string_view language_features =
    "__cpp_char8_t __cpp_concepts __cpp_conditional_explicit __cpp_consteval __cpp_constinit "
    "__cpp_constexpr_dynamic_alloc __cpp_designated_initializers __cpp_impl_destroying_delete "
    "__cpp_impl_three_way_comparison __cpp_using_enum __cpp_if_consteval __cpp_modules "
    "__cpp_multidimensional_subscript __cpp_static_call_operator __cpp_explicit_this_parameter";

constexpr std::string_view of_nvrtc =
    "__USE_FAST_MATH__ __CUDA_FTZ __CUDA_PREC_* __CUDANVVM__ __CUDA_MINIMUM_ARCH__ __EDG* "
    "__NV_BUILTIN_* __NVRTC_* __ARRAY_OPERATORS __ASSERT_STR_HELPER __CHAR16_T_AND_CHAR32_T "
    "__PLACEMENT_DELETE __RTTI __SIGNED_CHARS__ __VARIADIC_TEMPLATES _BOOL __cpp_explicit_bool "
    "__has_feature __has_extension __noinline__ __nv_register_params__ __volatile__ va_arg va_copy "
    "va_end va_start "
    // From <nv/target>, which NVRTC includes unasked.
    "NV_ANY_TARGET NV_NO_TARGET NV_DISPATCH_TARGET NV_IF_TARGET NV_IF_ELSE_TARGET NV_IS_DEVICE "
    "NV_IS_HOST NV_IS_EXACTLY_SM_* NV_HAS_FEATURE_SM_* NV_PROVIDES_SM_* NV_TARGET_MINIMUM_SM_* "
    "_NV_* __NV_PAREN_* __NV_TARGET_H __NV_TEST_* "
    // GCC's keywords, which the prelude has as macros.
    "__asm__ __alignof__ __extension__ __builtin_inf* __builtin_huge_val* __builtin_nan* "
    "__builtin_mem* register";

constexpr std::string_view of_other_values =
    "__cpp_unicode_characters _WCHAR_T __THROW NULL __specialization_static";

constexpr std::string_view of_gcc =
    "linux unix __GNU* __GXX_* __GCC_* __VERSION__ __COUNTER__ __TIMESTAMP__ __FILE_NAME__ __cpp_* "
    "__STDC_IEC_* __STDC_ISO_* __STDC_UTF_* __STDCPP_* __STRICT_ANSI__ __DEPRECATED __NO_INLINE__ "
    "__PIC__ __PIE__ __pic__ __pie__ __SSP* __CET__ _FORTIFY_SOURCE __ATOMIC_* "
    "__BIGGEST_ALIGNMENT__ __FINITE_MATH_ONLY__ __REGISTER_PREFIX__ __USER_LABEL_PREFIX__ "
    "__HAVE_SPECULATION_SAFE_VALUE __FLT_* __FLT16* __FLT32* __FLT64* __FLT128* __BFLT16* __DBL_* "
    "__LDBL_* __DEC32_* __DEC64_* __DEC128_* __DEC_* __DECIMAL_* __SIZEOF_* __*_WIDTH__ "
    "__INT*_TYPE__ __UINT*_TYPE__ __CHAR*_TYPE__ __INT*_MAX__ __UINT*_MAX__ __INT*_C __UINT*_C "
    "__WCHAR_* __WINT_* __SIG_ATOMIC_* "
// The processor's baseline.
#ifdef __aarch64__
    "__ARM_* __AARCH64* __CHAR_UNSIGNED__ __FP_FAST_*";
#else
    "__MMX* __SSE* __FXSR__ __SEG_* __k8* __code_model_*";
#endif

constexpr std::string_view of_libstdcxx =
    "_GLIBCXX* __GLIBCXX* __glibcxx* _PSTL_* _GTHREAD_* _GXX_* _EXT_NUMERIC_TRAITS "
    "_EXT_TYPE_TRAITS _INITIALIZER_LIST _NEW _COMPARE _STL_*_H _CPP_TYPE_TRAITS_H _CONCEPT_CHECK_H "
    "_MOVE_H _PTR_TRAITS_H _FUNCTEXCEPT_H _EXCEPTION_DEFINES_H _ITERATOR_CONCEPTS_H _RANGES_CMP_H "
    "__EXCEPTION_H __N __try __catch __throw_exception_again";

// What cuda_runtime.h brings: <ctype.h>, <limits.h>, <math.h>, <stdio.h>, <stdlib.h>, <string.h>,
// <time.h> and all that those include.
constexpr std::string_view of_glibc =
    "ADJ_ESTERROR ADJ_FREQUENCY ADJ_MAXERROR ADJ_MICRO ADJ_NANO ADJ_OFFSET* ADJ_SETOFFSET "
    "ADJ_STATUS ADJ_TAI ADJ_TICK ADJ_TIMECONST AIO_PRIO_DELTA_MAX BC_*_MAX BOOL_MAX BOOL_WIDTH "
    "BUFSIZ CHARCLASS_NAME_MAX CHAR_WIDTH CLOCK_BOOTTIME* CLOCK_MONOTONIC* CLOCK_REALTIME* "
    "CLOCK_*_CPUTIME_ID CLOCK_TAI COLL_WEIGHTS_MAX DELAYTIMER_MAX EOF EXPR_NEST_MAX FD_CLR "
    "FD_ISSET FD_SET FD_SETSIZE FD_ZERO FILENAME_MAX FOPEN_MAX FP_NAN FP_INFINITE FP_ZERO "
    "FP_SUBNORMAL FP_NORMAL FP_ILOGB* FP_INT_* FP_LLOGB* FP_FAST_* HOST_NAME_MAX HUGE_VALL "
    "HUGE_VAL_F* INT_WIDTH IOV_MAX LINE_MAX LLONG_WIDTH LOGIN_NAME_MAX LONG_BIT LONG_LONG_M* "
    "LONG_WIDTH L_ctermid L_cuserid L_tmpnam MATH_ERR* MAX_CANON MAX_INPUT MB_CUR_MAX MB_LEN_MAX "
    "MOD_CLK* MOD_ESTERROR MOD_FREQUENCY MOD_MAXERROR MOD_MICRO MOD_NANO MOD_OFFSET MOD_STATUS "
    "MOD_TAI MOD_TIMECONST MQ_PRIO_MAX M_El M_LOG2El M_LOG10El M_LN2l M_LN10l M_PIl M_PI_2l "
    "M_PI_4l M_1_PIl M_2_PIl M_2_SQRTPIl M_SQRT2l M_SQRT1_2l M_*f32 M_*f32x M_*f64 M_*f64x M_*f128 "
    "NAME_MAX NFDBITS NGROUPS_MAX NL_*MAX NZERO PATH_MAX PIPE_BUF PTHREAD_* P_tmpdir "
    "RENAME_EXCHANGE RENAME_NOREPLACE RENAME_WHITEOUT RE_DUP_MAX RTSIG_MAX SCHAR_WIDTH SEEK_CUR "
    "SEEK_DATA SEEK_END SEEK_HOLE SEEK_SET SEM_VALUE_MAX SHRT_WIDTH SNAN SNANF* SNANL SSIZE_MAX "
    "STA_PLL STA_PPS* STA_FLL STA_INS STA_DEL STA_UNSYNC STA_FREQHOLD STA_CLOCKERR STA_NANO "
    "STA_MODE STA_CLK STA_RONLY TIMER_ABSTIME TIME_UTC TMP_MAX TTY_NAME_MAX UCHAR_WIDTH UINT_WIDTH "
    "ULLONG_WIDTH ULONG_LONG_MAX ULONG_WIDTH USHRT_WIDTH WCONTINUED WEXITED WEXITSTATUS "
    "WIFCONTINUED WIFEXITED WIFSIGNALED WIFSTOPPED WNOHANG WNOWAIT WORD_BIT WSTOPPED WSTOPSIG "
    "WTERMSIG WUNTRACED XATTR_*_MAX alloca assert_perror be*toh le*toh htobe* htole* is*_l isascii "
    "issubnormal math_errhandling stderr stdin stdout strdupa strndupa toascii toascii_l _tolower "
    "_toupper";

constexpr std::string_view glibc_internals =
    "_ATFILE_SOURCE _DEFAULT_SOURCE _DYNAMIC_STACK_SIZE_SOURCE _GNU_SOURCE _ISOC*_SOURCE "
    "_LARGEFILE*_SOURCE _XOPEN_* _POSIX* __GLIBC* __glibc* __USE_ATFILE __USE_DYNAMIC_* "
    "__USE_FORTIFY_* __USE_GNU __USE_ISOC* __USE_LARGEFILE* __USE_MISC __USE_POSIX* __USE_UNIX98 "
    "__USE_XOPEN* __USE_EXTERN_INLINES __USE_TIME_BITS64 __HAVE_FLOAT* __HAVE_DISTINCT_* "
    "__HAVE_GENERIC_SELECTION __*_T_TYPE __*WORD_TYPE __S*32_TYPE __U*32_TYPE __S16_TYPE "
    "__U16_TYPE __S64_TYPE __U64_TYPE __*QUAD_TYPE __CPU_MASK_TYPE __*_defined __stub_* __attr_* "
    "__attribute_*__ _BITS_* _SYS_*_H _LINUX_LIMITS_H _LIBC_LIMITS_H_ _LIMITS_H___ _GCC_* "
    "_ALLOCA_H _ASSERT_H* _CTYPE_H _ENDIAN_H _FEATURES_H _MATH_H _STDC_PREDEF_H _STDDEF_H* "
    "_STDIO_H _STDLIB_H _STRING_H _STRINGS_H _TIME_H _ANSI_STDDEF_H _THREAD_*_H _RWLOCK_INTERNAL_H "
    "_BSD_* _PTRDIFF_T* _SIZE_T* _SIZET_ _WCHAR_T* _T_PTRDIFF* _T_SIZE* _T_WCHAR* __SIZE_T* "
    "__size_t* __PTRDIFF_T __wchar_t__ __INT_WCHAR_T_H ___int_*_h __DEFINED_* __DELETE_THROW "
    "_VA_LIST_DEFINED _IOFBF _IOLBF _IONBF _IO_* _ISbit _PRINTF_NAN_LEN_MAX _SIGSET_NWORDS "
    "_STRUCT_TIMESPEC __ASMNAME* __ASSERT_* __BEGIN_DECLS __END_DECLS __BIT_TYPES_DEFINED__ "
    "__CFLOAT* __COMPAR_FN_T __CONCAT __CORRECT_ISO_* __DECL_SIMD_* __FD* __NFDBITS "
    "__FLOAT_WORD_ORDER __FP_LO* __IOV_MAX __KERNEL_OLD_* __KERNEL_STRICT_NAMES __*64_T __STATFS_* "
    "__LDOUBLE_* __LEAF* __LOCK_ALIGNMENT __ONCE_* __LONG_LONG_PAIR __MATHCALL* __MATHDECL* "
    "__MATHREDIR __MATH_* __NO_CTYPE __NTH* __THROWNL __P __PMT __PTR __ptr_t __PTHREAD_* "
    "__REDIRECT* __SC_THREAD_* __SIMD_DECL __STRING __SYSCALL_* __TIMESIZE __WORDSIZE_* __WALL "
    "__WCLONE __WCORE* __WEXITSTATUS __WIF* __WNOTHREAD __WSTOPSIG __WTERMSIG __W_* "
    "__always_inline __bos* __bswap_* __errordecl __exctype* __extern_* __f32* __f64* __f128 "
    "__*_unlocked_body __flexarr __fortif* __have_pthread_attr_t __is*_l __isascii __iscanonical* "
    "__isleap __nonnull __restrict_arr __returns_nonnull __toascii* __tobody __va_arg_pack* "
    "__warnattr __wur";

// The parts of the runtime's headers that NVRTC has not built in.
constexpr std::string_view of_cuda_runtime =
    "CUDA_DOUBLE_MATH_FUNCTIONS cudaStream*Launch cudaStream*FireAndForget "
    "cudaStreamGraphFireAndForget* __cudaCDP* _ACRTIMP __CUDA_AND_AT_LEAST_* __CUDA_MATH_* "
    "__CUDA_DEVICE_RUNTIME_API_H__ __CHANNEL_DESCRIPTOR_H__ __DRIVER_FUNCTIONS_H__ "
    "__LIBRARY_TYPES_H__ __DEVICE_*_HPP__ __SM_*_H__ __SM_*_HPP__ __VECTOR_FUNCTIONS_HPP__ "
    "__NV_GLIBC* __NV_SILENCE_*";

// What the other standard headers define, themselves or through those that they include.
constexpr std::string_view of_standard_headers =
    "errno EACCES EADDR* EADV EAFNOSUPPORT EAGAIN EALREADY EBAD* EBFONT EBUSY ECANCELED ECHILD "
    "ECHRNG ECOMM ECONN* EDEADL* EDESTADDRREQ EDOM EDOTDOT EDQUOT EEXIST EFAULT EFBIG EHOST* "
    "EHWPOISON EIDRM EILSEQ EINPROGRESS EINTR EINVAL EIO EIS* EKEY* EL2* EL3* ELIB* ELNRNG ELOOP "
    "EMEDIUMTYPE EMFILE EMLINK EMSGSIZE EMULTIHOP ENAMETOOLONG ENAVAIL ENET* ENFILE ENOANO ENOBUFS "
    "ENOCSI ENODATA ENODEV ENOENT ENOEXEC ENOKEY ENOLCK ENOLINK ENOMEDIUM ENOMEM ENOMSG ENONET "
    "ENOPKG ENOPROTOOPT ENOSPC ENOSR ENOSTR ENOSYS ENOT* ENXIO EOPNOTSUPP EOVERFLOW EOWNERDEAD "
    "EPERM EPFNOSUPPORT EPIPE EPROTO* ERANGE EREM* ERESTART ERFKILL EROFS ESHUTDOWN "
    "ESOCKTNOSUPPORT ESPIPE ESR* ESTALE ESTRPIPE ETIME* ETOOMANYREFS ETXTBSY EUCLEAN EUNATCH "
    "EUSERS EWOULDBLOCK EXDEV EXFULL E2BIG ATOMIC_*_LOCK_FREE ATOMIC_*_INIT CLONE_* CSIGNAL "
    "CPU_AND* CPU_OR* CPU_XOR* CPU_ALLOC* CPU_CLR* CPU_COUNT* CPU_EQUAL* CPU_FREE CPU_ISSET* "
    "CPU_SET* CPU_ZERO* SCHED_OTHER SCHED_FIFO SCHED_RR SCHED_BATCH SCHED_ISO SCHED_IDLE "
    "SCHED_DEADLINE SCHED_RESET_ON_FORK SCHED_NORMAL SCHED_EXT SCHED_FLAG_* SCHED_ATTR_* "
    "sched_priority pthread_* LC_* FE_* WEOF WCHAR_M* WCHAR_WIDTH WINT_* SIG_ATOMIC_* LDBL_* "
    "DECIMAL_DIG FLT_ROUNDS *_HAS_SUBNORM INT8_MIN INT8_MAX INT8_WIDTH INT8_C INT16_MIN INT16_MAX "
    "INT16_WIDTH INT16_C INT32_MIN INT32_MAX INT32_WIDTH INT32_C INT64_MIN INT64_MAX INT64_WIDTH "
    "INT64_C INT_FAST* INT_LEAST* INTMAX_* INTPTR_* UINT*_MAX UINT*_WIDTH UINT*_C PTRDIFF_* "
    "SIZE_MAX SIZE_WIDTH PRId* PRIi* PRIo* PRIu* PRIx* PRIX* SCNd* SCNi* SCNo* SCNu* SCNx* _Bool";

// No other standard header includes <cfloat>, and its stand-in has these.
constexpr std::string_view of_cfloat =
    "FLT_RADIX FLT_EVAL_METHOD FLT_*DIG FLT_*_EXP FLT_MAX FLT_*MIN FLT_EPSILON DBL_*DIG DBL_*_EXP "
    "DBL_MAX DBL_*MIN DBL_EPSILON";

constexpr std::string_view header_internals =
    "__sched_priority __isctype_f __gthrw* __GTHREAD* __cleanup_fct_attribute __NCPUBITS __LC_* "
    "__EXCEPTION__ __CPU_*_S __CPU_SETSIZE __CPU_FREE __CPU_ALLOC* __CPUMASK __CPUELT _WINT_T "
    "_*_TCC _USES_ALLOCATOR_H _UNORDERED_MAP_H _TYPEINFO _STRING_CONVERSIONS_H _STRINGFWD_H "
    "_STREAMBUF_ITERATOR_H _STD_NEW_ALLOCATOR_H _OSTREAM_INSERT_H _NODE_HANDLE _MEMORYFWD_H "
    "_ISwbit _IOS_BASE_H _HASH_BYTES_H _HASHTABLE_POLICY_H _HASHTABLE_H _GLIBXX_STREAMBUF "
    "_FUNCTIONAL_HASH_H _EXT_ALLOC_TRAITS_H _EXCEPTION_PTR_H _ENABLE_SPECIAL_MEMBERS_H _CXXABI_* "
    "_CHAR_TRAITS_H _BASIC_STRING_H _BASIC_IOS_H _BACKWARD_BINDERS_H _ALLOC_TRAITS_H _ALLOCATOR_H "
    "_ALIGNED_BUFFER_H _STDINT_H _INTTYPES_H _ERRNO_H _ASM_*_H _WCHAR_H _WCTYPE_H _LOCALE_* "
    "_PTHREAD_H _SCHED_H _FENV_H _LIBINTL_H _FLOAT_H___ _STDARG_H _STDBOOL_H _MEMORY_H _COMPLEX_H "
    "__bool_true_false_are_defined __STDC_CONSTANT_MACROS __STDC_LIMIT_MACROS";

constexpr std::string_view of_host_flags =
    "__OPTIMIZE* __FP_FAST_* __FAST_MATH__ __NO_MATH_ERRNO__ __ASSOCIATIVE_MATH__ "
    "__RECIPROCAL_MATH__ __NO_SIGNED_ZEROS__ __NO_TRAPPING_MATH__ _OPENMP _REENTRANT __AVX* "
    "__SSSE3__ __FMA* __F16C__ __BMI* __POPCNT__ __LZCNT__ __AES__ __SHA* __PCLMUL__ __XSAVE* "
    "__CRC32__ __MOVBE__ __ADX__ __RDRND__ __RDSEED__ __GFNI__ __VAES__ __AMX* __tune_* __znver* "
    "__skylake* __haswell* __core* __icelake* __sapphirerapids*";

}  // namespace

MacroKind kind_of_macro(std::string_view name) {
  using enum MacroKind;
  static constexpr auto lists = std::to_array<std::pair<MacroKind, std::string_view>>({
      {nvcc_defines, "__NVCC__ __GNUC__ __GNUG__"},
      {agrees,
       "_NV_*_H _NV_*_H_ _NV_*_H__ _NV_*_HPP _NV_*_HPP_ _NV_*_CUH _NV_*_CUH_"},  // Include guards.
      {flag_may_define, language_features},
      {nvrtc_defines, of_nvrtc},
      {value_differs, of_other_values},
      {nvcc_may_define, of_gcc},
      {nvcc_may_define, of_libstdcxx},
      {nvcc_may_define, of_glibc},
      {nvcc_may_define, glibc_internals},
      {nvcc_may_define, of_cuda_runtime},
      {header_may_define, of_standard_headers},
      {header_may_define, header_internals},
      {cccl_may_define, of_cfloat},
      {flag_may_define, of_host_flags},
  });
  for (const auto& [kind, patterns] : lists) {
    if (matches_any(name, patterns)) return kind;
  }
  return agrees;
}

}  // namespace kiln::server
