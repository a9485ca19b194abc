// The sum of each image's 8-bit pixels, which come four to a word. A cluster takes one image.

#include <kiln/cluster_reduce.cuh>

__device__ unsigned add_pixels(unsigned sum, unsigned word) {
#if KILN_HAS_DP4A
  return __dp4a(word, 0x01010101U, sum);
#else
  return sum + (word & 255) + (word >> 8 & 255) + (word >> 16 & 255) + (word >> 24);
#endif
}

__global__ void pixel_sums(const unsigned* images, unsigned words, unsigned* sums) {
  const unsigned* const image = images + size_t{words} * kiln::cluster_index();
  const unsigned thread = kiln::cluster_rank() * kiln::block_size() + kiln::thread_rank();
  const unsigned threads = kiln::cluster_size() * kiln::block_size();

  unsigned sum = 0;
  for (unsigned i = thread; i < words; i += threads) sum = add_pixels(sum, image[i]);
  sum = kiln::cluster_reduce(sum, kiln::Sum{});
  if (thread == 0) sums[kiln::cluster_index()] = sum;
}
