// Arrays and archives, each through a file.

#include "formats/npy/npy.h"

#include <fstream>

#include "harness.h"

void tilefold::fuzz::try_input(std::string_view bytes) {
  const std::filesystem::path path = private_folder() / "input";
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  if (bytes.starts_with("PK")) {
    npy::read_archive(path);
  } else {
    npy::read_array(path);
  }
}
