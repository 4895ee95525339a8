#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "formats/npy/codec.h"
#include "tilefold/error.h"

namespace tilefold::npy {
namespace {

using namespace std::string_literals;

Tensor decode_bytes(std::string_view bytes) {
  return decode([&](void* buffer, std::size_t wanted) {
    const std::size_t found = bytes.copy(static_cast<char*>(buffer), wanted);
    bytes.remove_prefix(found);
    return found;
  });
}

std::string file(const std::string& header, const std::string& elements) {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + elements;
}

std::vector<std::int16_t> elements(const Tensor& tensor) {
  return {tensor.data<std::int16_t>(), tensor.data<std::int16_t>() + tensor.count()};
}

TEST(Npy, ReadsWhatItWritesForEveryType) {
  for (int type = 0; type <= static_cast<int>(DType::Float64); ++type) {
    for (const std::vector<std::int64_t>& shape : {std::vector<std::int64_t>{}, {3}, {2, 0, 4}}) {
      const Tensor tensor(static_cast<DType>(type), shape);
      const std::string header = encode_header(tensor);
      EXPECT_EQ(header.size() % 64, 0);
      const Tensor read = decode_bytes(header + std::string(tensor.bytes(), '\1'));
      EXPECT_EQ(read.type(), tensor.type());
      EXPECT_EQ(read.shape(), shape);
      EXPECT_EQ(std::count(read.data<char>(), read.data<char>() + read.bytes(), 1), tensor.bytes());
    }
  }
}

TEST(Npy, UndoesFortranOrderAndSwappedBytes) {
  const Tensor tensor = decode_bytes(
      file(R"({"shape":(2L,3L),"fortran_order":True,"descr":">i2"})", "\0\1\0\4\0\2\0\5\0\3\1\0"s));
  EXPECT_EQ(tensor.shape(), (std::vector<std::int64_t>{2, 3}));
  EXPECT_EQ(elements(tensor), (std::vector<std::int16_t>{1, 2, 3, 4, 5, 256}));
}

TEST(Npy, RefusesAFileCutAnywhere) {
  const std::string whole =
      file("{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }\n", "\7\0\5\0"s);
  EXPECT_EQ(elements(decode_bytes(whole)), (std::vector<std::int16_t>{7, 5}));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(decode_bytes(whole.substr(0, size)), Error) << size;
  }
  EXPECT_THROW(decode_bytes(whole + "x"), Error);
}

TEST(Npy, RefusesDamagedHeaders) {
  for (const char* header : {
           "",
           "{}",
           "{'descr': '', 'fortran_order': False, 'shape': ()}",
           "{'descr': '<i2",
           "{'descr': '<i2', 'fortran_order': 0, 'shape': ()}",
           "{'descr': '<i2', 'fortran_order': False, 'shape': (-1,)}",
           "{'descr': '<i2', 'fortran_order': False, 'shape': (,)}",
           "{'descr': '<i2', 'fortran_order': False, 'shape': (99999999999999999999,)}",
           "{'descr': '<i2', 'fortran_order': False, 'shape': (4294967296, 4294967296)}",
       }) {
    EXPECT_THROW(decode_bytes(file(header, "ab")), Error) << header;
  }
}

}  // namespace
}  // namespace tilefold::npy
