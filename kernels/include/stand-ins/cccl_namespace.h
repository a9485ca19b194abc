// libcu++'s own inline namespace, by which it names what the stand-ins add to it.
#include <cuda/std/detail/__config>

#ifdef _CCCL_BEGIN_NAMESPACE_CUDA_STD
#define __KILN_BEGIN_CUDA_STD _CCCL_BEGIN_NAMESPACE_CUDA_STD
#define __KILN_END_CUDA_STD _CCCL_END_NAMESPACE_CUDA_STD
#else
#define __KILN_BEGIN_CUDA_STD _LIBCUDACXX_BEGIN_NAMESPACE_STD
#define __KILN_END_CUDA_STD _LIBCUDACXX_END_NAMESPACE_STD
#endif
