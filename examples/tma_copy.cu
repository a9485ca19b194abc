// Each block copies one tile through shared memory with TMA. It needs sm_90 or newer.

#include <cuda.h>

template <class T, int Rows, int Columns>
__global__ void tma_copy(const __grid_constant__ CUtensorMap from,
                         const __grid_constant__ CUtensorMap to) {
  __shared__ alignas(128) T tile[Rows][Columns];
  __shared__ alignas(8) unsigned long long arrived;
  const auto at = static_cast<unsigned>(__cvta_generic_to_shared(tile));
  const auto barrier = static_cast<unsigned>(__cvta_generic_to_shared(&arrived));
  const unsigned column = blockIdx.x * Columns;
  const unsigned row = blockIdx.y * Rows;

  asm volatile(
      "{\n"
      "  .reg .pred done;\n"
      "  mbarrier.init.shared.b64 [%1], 1;\n"
      "  fence.proxy.async;\n"
      "  mbarrier.arrive.expect_tx.shared.b64 _, [%1], %2;\n"
      "  cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      "    [%0], [%3, {%5, %6}], [%1];\n"
      "wait:\n"
      "  mbarrier.try_wait.parity.shared.b64 done, [%1], 0;\n"
      "  @!done bra wait;\n"
      "  cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%4, {%5, %6}], [%0];\n"
      "  cp.async.bulk.commit_group;\n"
      "  cp.async.bulk.wait_group 0;\n"
      "}" ::"r"(at),
      "r"(barrier), "n"(Rows * Columns * sizeof(T)), "l"(&from), "l"(&to), "r"(column), "r"(row)
      : "memory");
}
