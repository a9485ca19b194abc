// The fake driver's map is its arguments as text: each axis, and then swizzle, promotion and fill.

#include <bit>

#include "tests/fake_driver/fake_gpu.hpp"

namespace kiln::test {
namespace {

class TensorMaps : public FakeGpuTest {
 protected:
  template <class T>
  static std::string encoded(const Tiling& tiling, std::uintptr_t address = 1UL << 48U) {
    const TensorMap map = tensor_map(std::bit_cast<const T*>(address), tiling);
    return reinterpret_cast<const char*>(map.bytes.data());
  }

  static std::string of_type(CUtensorMapDataType type, const std::string& rest) {
    return "type " + std::to_string(type) + ", " + rest;
  }
};

static_assert(sizeof(TensorMap) == sizeof(CUtensorMap) &&
              alignof(TensorMap) >= alignof(CUtensorMap));

TEST_F(TensorMaps, TheDriverGetsTheContiguousAxisFirstAndStridesInBytes) {
  EXPECT_EQ(
      encoded<float>({.shape = {2, 30, 100}, .box = {1, 8, 16}}),
      of_type(CU_TENSOR_MAP_DATA_TYPE_FLOAT32, "16 of 100, 8 of 30 by 400, 1 of 2 by 12000, 000"));
  EXPECT_EQ(encoded<__nv_bfloat16>({.shape = {1, 5, 7},
                                    .box = {1, 4, 64},
                                    .strides = {3, 24, 1},
                                    .swizzle = 128,
                                    .l2_promotion = 64,
                                    .fill_with_nan = true}),
            of_type(CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, "64 of 7, 4 of 5 by 48, 1 of 1 by 16, 311"));
  static_assert(CU_TENSOR_MAP_SWIZZLE_128B == 3 && CU_TENSOR_MAP_L2_PROMOTION_L2_64B == 1);
}

TEST_F(TensorMaps, EachTypeIsTheDriversOwn) {
  const Tiling row{.shape = {99}, .box = {16}};
  const std::string rest = "16 of 99, 000";
  EXPECT_EQ(encoded<signed char>(row), of_type(CU_TENSOR_MAP_DATA_TYPE_UINT8, rest));
  EXPECT_EQ(encoded<short>(row), of_type(CU_TENSOR_MAP_DATA_TYPE_UINT16, rest));
  EXPECT_EQ(encoded<unsigned>(row), of_type(CU_TENSOR_MAP_DATA_TYPE_UINT32, rest));
  EXPECT_EQ(encoded<int>(row), of_type(CU_TENSOR_MAP_DATA_TYPE_INT32, rest));
  EXPECT_EQ(encoded<unsigned long>(row), of_type(CU_TENSOR_MAP_DATA_TYPE_UINT64, rest));
  EXPECT_EQ(encoded<long>(row), of_type(CU_TENSOR_MAP_DATA_TYPE_INT64, rest));
  EXPECT_EQ(encoded<__half>(row), of_type(CU_TENSOR_MAP_DATA_TYPE_FLOAT16, rest));
  EXPECT_EQ(encoded<double>(row), of_type(CU_TENSOR_MAP_DATA_TYPE_FLOAT64, rest));
}

TEST_F(TensorMaps, EachOfTmasRulesHasItsOwnWords) {
  const std::vector<std::pair<Tiling, std::string>> cases = {
      {{{}, {}}, "0 axes"},
      {{{1, 1, 1, 1, 1, 4}, {1, 1, 1, 1, 1, 4}}, "6 axes"},
      {{{4, 4}, {4}}, "the array's 2 axes"},
      {{{0}, {4}}, "axis 0 has 0 elements"},
      {{{999}, {260}}, "a side of the box is 260"},
      {{{4, 4}, {4, 4}, {1, 4}}, "the last axis is not contiguous"},
      {{{4, 5}, {4, 4}}, "the stride of axis 0 is 20 bytes"},
      {{{2, 4}, {1, 4}, {1UL << 62U, 1}}, "below 2^40"},
      {{{8}, {3}}, "a row of the box has 12 bytes"},
      {{{64}, {16}, {}, 32}, "no more than any swizzle"},
      {{{8}, {4}, {}, 48}, "swizzle is 48, and must be 0, 32, 64 or 128"},
      {{{8}, {4}, {}, 0, 32}, "l2_promotion is 32"},
      {{{8}, {4}, {}, 0, 0, true}, "only floating-point elements"}};
  for (const auto& each : cases)
    EXPECT_ERROR(encoded<int>(each.first), invalid_argument, each.second);
  EXPECT_ERROR(encoded<int>({{8}, {4}}, (1UL << 48U) + 8), invalid_argument,
               "multiple of 16 bytes");
  install({80});
  EXPECT_ERROR(encoded<int>({{8}, {4}}), unsupported_target, "has no TMA");
}

}  // namespace
}  // namespace kiln::test
