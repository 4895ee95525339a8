#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <fmt/format.h>
#include <nanobind/ndarray.h>
#include <numpy/arrayobject.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "cuda_arrays.h"

namespace tilefold::python {
namespace {

static_assert(std::is_same_v<npy_intp, std::int64_t>, "shapes cross without conversion");

constexpr int kTypeCount = static_cast<int>(DType::Float64) + 1;
std::array<PyArray_Descr*, kTypeCount> descriptors;  // by DType; they live as long as the process

/// A new reference, since NumPy's constructors take one.
PyArray_Descr* descriptor(DType type) {
  PyArray_Descr*& found = descriptors[static_cast<int>(type)];
  if (found == nullptr) {
    // This teaches NumPy the name, but takes a second.
    if (type == DType::BFloat16) nb::module_::import_("ml_dtypes");
    if (PyArray_DescrConverter(to_str(name(type)).ptr(), &found) == 0) throw nb::python_error();
  }
  Py_INCREF(found);
  return found;
}

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

Tensor view_of(PyArrayObject* dense, DType type) {
  return {
      type, {PyArray_DIMS(dense), PyArray_DIMS(dense) + PyArray_NDIM(dense)}, PyArray_DATA(dense)};
}

std::optional<DType> type_of(const PyArray_Descr* given) {
  if (PyTypeNum_ISUSERDEF(given->type_num)) Py_DECREF(descriptor(DType::BFloat16));
  for (int index = kTypeCount - 1; index >= 0; --index) {
    const PyArray_Descr* known = descriptors[index];
    if (known == nullptr) continue;
    // C's long and long long are two types to NumPy, though they have one width.
    const bool alike = PyTypeNum_ISINTEGER(given->type_num) && given->kind == known->kind &&
                       PyDataType_ELSIZE(given) == PyDataType_ELSIZE(known);
    if (given->type_num == known->type_num || alike) return static_cast<DType>(index);
  }
  return std::nullopt;
}

std::optional<DType> type_of(nb::dlpack::dtype given) {
  for (int index = 0; index < kTypeCount; ++index) {
    if (to_dlpack(static_cast<DType>(index)) == given) return static_cast<DType>(index);
  }
  return std::nullopt;
}

[[noreturn]] void refuse(const TensorInfo& input, std::string_view came) {
  throw Error(fmt::format("input {:?} must be an array of {}, but {}", input.name,
                          input.type ? name(*input.type) : "bools, integers or floats", came));
}

[[noreturn]] void refuse_type(const TensorInfo& input, nb::handle array) {
  refuse(input, fmt::format("is an array of {}",
                            nb::str(nb::getattr(array, "dtype", nb::str("another type"))).c_str()));
}

[[noreturn]] void refuse_unreadable(const TensorInfo& input, const nb::python_error& error) {
  throw Error(
      fmt::format("input {:?} cannot be read: {}", input.name, nb::str(error.value()).c_str()));
}

/// NumPy's own from_dlpack knows no bfloat16.
nb::object view_dlpack(nb::handle object, const TensorInfo& input,
                       std::vector<nb::object>& owners) {
  // PyTorch may put off a negation, and DLPack has no way to say that it has.
  const nb::object resolved =
      nb::hasattr(object, "resolve_neg") ? object.attr("resolve_neg")() : nb::borrow(object);
  nb::ndarray<nb::ro> source;
  if (!nb::try_cast(resolved, source, false)) {
    object.attr("__dlpack__")();  // most likely raises the reason
    refuse(input, "cannot be read through DLPack");
  }
  if (source.device_type() != nb::device::cpu::value &&
      source.device_type() != nb::device::cuda_host::value) {
    refuse(input, "is neither in host memory nor on a CUDA device");
  }
  const std::optional<DType> type = type_of(source.dtype());
  if (!type) refuse_type(input, object);
  std::vector<npy_intp> strides(source.stride_ptr(), source.stride_ptr() + source.ndim());
  for (npy_intp& stride : strides) stride *= size_of(*type);
  owners.push_back(holding(source));
  if (source.data() == nullptr && source.size() > 0) refuse(input, "has no storage");
  return checked(PyArray_NewFromDescr(
      &PyArray_Type, descriptor(*type), static_cast<int>(source.ndim()), source.shape_ptr(),
      strides.data(), const_cast<void*>(source.data()), 0, nullptr));
}

/// Nothing unless the object is on a CUDA device.
std::optional<Tensor> view_cuda(nb::handle object, const TensorInfo& input,
                                std::vector<nb::object>& owners) {
  nb::object offer;
  try {
    offer = nb::module_::import_("tilefold._cuda").attr("offer")(object);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refuse_unreadable(input, error);
  }
  if (offer.is_none()) return std::nullopt;
  nb::ndarray<nb::ro, nb::c_contig> source;
  if (!nb::try_cast(offer[0], source, false)) refuse(input, "is on a device and not C-contiguous");
  const std::optional<DType> type = type_of(source.dtype());
  if (!type) refuse_type(input, object);
  const CudaPlace place{source.device_id(), to_stream(nb::cast<std::intptr_t>(offer[1]))};
  const nb::object owner = holding(source);
  // On any stream but its own, the array's library could reuse the memory before it is read.
  owners.push_back(nb::cast<bool>(offer[2]) ? owner : holding_until_done(owner, place));
  return Tensor(*type, {source.shape_ptr(), source.shape_ptr() + source.ndim()},
                const_cast<void*>(source.data()), nullptr, place);
}

nb::object view_as_numpy(nb::handle object, const TensorInfo& input,
                         std::vector<nb::object>& owners) {
  if (PyArray_Check(object.ptr())) return nb::borrow(object);
  try {
    if (nb::hasattr(object, "__dlpack__")) return view_dlpack(object, input, owners);
    if (PyArray_CheckScalar(object.ptr())) return checked(PyArray_FROM_O(object.ptr()));
    if (PyObject_CheckBuffer(object.ptr()) != 0) {
      return checked(PyArray_FROM_O(checked(PyMemoryView_FromObject(object.ptr())).ptr()));
    }
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refuse_unreadable(input, error);
  }
  refuse(input, fmt::format("is of type {}", nb::inst_name(object).c_str()));
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  for (int index = 0; index < kTypeCount; ++index) {
    if (const auto type = static_cast<DType>(index); type != DType::BFloat16) descriptor(type);
  }
}

nb::dlpack::dtype to_dlpack(DType type) {
  using Code = nb::dlpack::dtype_code;
  if (type == DType::BFloat16) return {static_cast<std::uint8_t>(Code::Bfloat), 16, 1};
  const char kind = descriptors[static_cast<int>(type)]->kind;
  const Code code = kind == 'b'   ? Code::Bool
                    : kind == 'i' ? Code::Int
                    : kind == 'u' ? Code::UInt
                                  : Code::Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

Tensor to_tensor(nb::handle object, const TensorInfo& input, std::vector<nb::object>& owners) {
  if (!PyArray_Check(object.ptr())) {
    if (std::optional<Tensor> on_device = view_cuda(object, input, owners)) return *on_device;
  }
  nb::object array = view_as_numpy(object, input, owners);
  const std::optional<DType> type = type_of(PyArray_DESCR(as_array(array)));
  if (!type) refuse_type(input, array);
  if (!PyArray_IS_C_CONTIGUOUS(as_array(array)) || PyArray_ISBYTESWAPPED(as_array(array))) {
    array = nb::steal(PyArray_FromArray(as_array(array), descriptor(*type), NPY_ARRAY_IN_ARRAY));
    if (!array.is_valid()) refuse_unreadable(input, nb::python_error());
  }
  return view_of(as_array(owners.emplace_back(std::move(array))), *type);
}

Tensor to_destination(nb::handle object, std::string_view output) {
  const auto unless = [&](std::string_view expected, std::string_view came) {
    return Error(
        fmt::format("the array for output {:?} must be {}, but is {}", output, expected, came));
  };
  // DLPack would not do: some immutable arrays do not say through it that they are.
  if (!PyArray_Check(object.ptr())) {
    throw unless("a NumPy array", fmt::format("of type {}", nb::inst_name(object).c_str()));
  }
  PyArrayObject* array = as_array(object);
  const std::optional<DType> type = type_of(PyArray_DESCR(array));
  if (!type) throw unless("of the output's type", nb::str(nb::getattr(object, "dtype")).c_str());
  if (!PyArray_ISWRITEABLE(array)) throw unless("writable", "read-only");
  if (!PyArray_IS_C_CONTIGUOUS(array)) throw unless("C-contiguous", "strided");
  if (PyArray_ISBYTESWAPPED(array)) throw unless("in native byte order", "byte-swapped");
  return view_of(array, *type);
}

Tensor from_capsule(nb::handle capsule, std::vector<nb::object>& owners) {
  nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu> source;
  const bool is_dense = nb::try_cast(capsule, source, false);
  const std::optional<DType> type = is_dense ? type_of(source.dtype()) : std::nullopt;
  if (!type || (source.data() == nullptr && source.size() > 0)) {
    throw Error(
        "a capsule must hold a C-contiguous array of bools, integers or floats on the host");
  }
  owners.push_back(holding(source));
  return {*type,
          {source.shape_ptr(), source.shape_ptr() + source.ndim()},
          const_cast<void*>(source.data())};
}

nb::object to_array(const Tensor& tensor) {
  if (tensor.cuda()) return to_device_array(tensor);
  nb::capsule owner = holding(tensor.owner());
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, descriptor(tensor.type()), static_cast<int>(tensor.shape().size()),
      tensor.shape().data(), nullptr, tensor.data(), NPY_ARRAY_CARRAY, nullptr));
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

nb::object signature(const nb::tuple& arrays) {
  std::string bytes;
  for (const nb::handle array : arrays) {
    const auto type =
        PyArray_CheckExact(array.ptr()) ? type_of(PyArray_DESCR(as_array(array))) : std::nullopt;
    if (!type) return nb::none();
    bytes += {static_cast<char>(*type), static_cast<char>(PyArray_NDIM(as_array(array)))};
  }
  return nb::bytes(bytes.data(), bytes.size());
}

nb::object to_dtype(DType type) { return nb::steal(reinterpret_cast<PyObject*>(descriptor(type))); }

std::optional<DType> from_dtype(nb::handle object) {
  if (!PyArray_DescrCheck(object.ptr())) return std::nullopt;
  return type_of(reinterpret_cast<PyArray_Descr*>(object.ptr()));
}

}  // namespace tilefold::python
