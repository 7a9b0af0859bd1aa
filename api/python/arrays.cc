#include "api/python/arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <string_view>

namespace braze::python {
namespace {

constexpr int kNoDlpackCode = -1;

struct TypeNames {
  braze_type type;
  // In NumPy, or in ml_dtypes.
  const char* numpy;
  int dlpack_code;
};

constexpr TypeNames kTypes[] = {
    {BRAZE_PRED, "bool", 6},
    {BRAZE_S2, "int2", kNoDlpackCode},
    {BRAZE_S4, "int4", kNoDlpackCode},
    {BRAZE_S8, "int8", 0},
    {BRAZE_S16, "int16", 0},
    {BRAZE_S32, "int32", 0},
    {BRAZE_S64, "int64", 0},
    {BRAZE_U2, "uint2", kNoDlpackCode},
    {BRAZE_U4, "uint4", kNoDlpackCode},
    {BRAZE_U8, "uint8", 1},
    {BRAZE_U16, "uint16", 1},
    {BRAZE_U32, "uint32", 1},
    {BRAZE_U64, "uint64", 1},
    {BRAZE_F4E2M1FN, "float4_e2m1fn", kNoDlpackCode},
    {BRAZE_F6E2M3FN, "float6_e2m3fn", kNoDlpackCode},
    {BRAZE_F6E3M2FN, "float6_e3m2fn", kNoDlpackCode},
    {BRAZE_F8E3M4, "float8_e3m4", 7},
    {BRAZE_F8E4M3, "float8_e4m3", 8},
    {BRAZE_F8E4M3FN, "float8_e4m3fn", 10},
    {BRAZE_F8E4M3FNUZ, "float8_e4m3fnuz", 11},
    {BRAZE_F8E4M3B11FNUZ, "float8_e4m3b11fnuz", 9},
    {BRAZE_F8E5M2, "float8_e5m2", 12},
    {BRAZE_F8E5M2FNUZ, "float8_e5m2fnuz", 13},
    {BRAZE_F8E8M0FNU, "float8_e8m0fnu", 14},
    {BRAZE_BF16, "bfloat16", 4},
    {BRAZE_F16, "float16", 2},
    {BRAZE_F32, "float32", 2},
    {BRAZE_F64, "float64", 2},
    {BRAZE_C64, "complex64", 5},
    {BRAZE_C128, "complex128", 5},
};

nb::object Steal(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

PyArrayObject* AsArray(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

// On first use, so that the command line starts without it.
void ImportNumPy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

// NumPy's functions take this reference over.
PyArray_Descr* NewDescriptor(braze_type type) {
  return reinterpret_cast<PyArray_Descr*>(Dtype(type).release().ptr());
}

braze_type TypeOfArray(nb::handle array, const std::string& what) {
  static auto& by_number = *new std::map<int, braze_type>;
  const int number = PyArray_TYPE(AsArray(array));
  if (const auto found = by_number.find(number); found != by_number.end()) return found->second;
  const nb::str name = array.attr("dtype").attr("name");
  const auto* found = std::ranges::find(kTypes, std::string_view(name.c_str()), &TypeNames::numpy);
  if (found == std::end(kTypes)) throw Error(what + " has the unsupported type " + name.c_str());
  // Types of NumPy's newer kind share one negative number.
  if (number >= 0) by_number[number] = found->type;
  return found->type;
}

nb::object NewView(const braze_array& array, const npy_intp* strides, nb::handle base,
                   bool writable) {
  ImportNumPy();
  nb::object view = Steal(PyArray_NewFromDescr(
      &PyArray_Type, NewDescriptor(array.shape.type), static_cast<int>(array.shape.dims.size),
      array.shape.dims.data, strides, array.data,
      writable && array.data != nullptr ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (base.is_valid()) PyArray_SetBaseObject(AsArray(view), base.inc_ref().ptr());
  return view;
}

template <typename T>
nb::capsule Keep(T owner) {
  return {new T(std::move(owner)), [](void* kept) noexcept { delete static_cast<T*>(kept); }};
}

// PyTorch only marks a view as conjugated or negated, and DLPack has no way to say so.
nb::object Resolved(nb::handle tensor) {
  if (!nb::hasattr(tensor, "resolve_neg")) return nb::borrow(tensor);
  return tensor.attr("resolve_conj")().attr("resolve_neg")();
}

// NumPy's own from_dlpack does not know bf16 or the f8 types.
nb::object FromDlpack(nb::handle given, const std::string& what) {
  const nb::object object = Resolved(given);
  nb::ndarray<nb::device::cpu> writable;
  nb::ndarray<nb::ro, nb::device::cpu> tensor;
  if (!nb::try_cast(object, tensor, /*convert=*/false)) {
    // JAX has types that DLPack lacks.
    if (nb::hasattr(object, "__array__")) return nb::borrow(given);
    throw Error(what + " cannot be read through DLPack; is it on the CPU?");
  }
  const auto* found = std::ranges::find_if(kTypes, [&](const TypeNames& names) {
    return names.dlpack_code == tensor.dtype().code && tensor.dtype().lanes == 1 &&
           braze_type_size(names.type) * 8 == tensor.dtype().bits;
  });
  if (found == std::end(kTypes)) throw Error(what + " has an unsupported type");
  Dims strides(tensor.stride_ptr(), tensor.stride_ptr() + tensor.ndim());
  for (int64_t& stride : strides) stride *= static_cast<int64_t>(tensor.itemsize());
  const braze_array array = {{found->type, {tensor.shape_ptr(), tensor.ndim()}},
                             const_cast<void*>(tensor.data())};
  return NewView(array, strides.data(), Keep(tensor),
                 object.is(given) && nb::try_cast(object, writable, /*convert=*/false));
}

}  // namespace

nb::object Text(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  return Steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

void Check(const Status& status) {
  if (status.ok()) return;
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  const nb::object type = nb::module_::import_("braze._core").attr("Error");
  const nb::object error = type(Text(status.message()));
  error.attr("code") = status.code();
  PyErr_SetObject(type.ptr(), error.ptr());
  throw nb::python_error();
}

Held Hold(nb::handle object, braze_type type, const std::string& what) {
  ImportNumPy();
  if (type == BRAZE_TOKEN) return NewNumPy({type, {}});
  nb::object source = nb::borrow(object);
  if (!PyArray_Check(object.ptr()) && nb::hasattr(object, "__dlpack__")) {
    source = FromDlpack(object, what);
  }
  const bool typed = PyArray_Check(source.ptr()) || nb::hasattr(source, "__array__");
  const nb::object dense =
      Steal(PyArray_CheckFromAny(source.ptr(), typed ? nullptr : NewDescriptor(type), 0, 0,
                                 NPY_ARRAY_IN_ARRAY | NPY_ARRAY_NOTSWAPPED, nullptr));
  PyArrayObject* array = AsArray(dense);
  Dims dims(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
  return {dense, Output({TypeOfArray(dense, what), std::move(dims)}, PyArray_DATA(array)),
          dense.is(source) && PyArray_ISWRITEABLE(array)};
}

nb::object Dtype(braze_type type) {
  if (type == BRAZE_TOKEN) return nb::none();
  static std::array<nb::handle, std::size(kTypes)> dtypes;
  if (!dtypes[type].is_valid()) {
    const nb::module_ numpy = nb::module_::import_("numpy");
    const char* name = kTypes[type].numpy;
    if (!nb::hasattr(numpy, name)) nb::module_::import_("ml_dtypes");
    dtypes[type] = numpy.attr("dtype")(name).release();
  }
  return nb::borrow(dtypes[type]);
}

nb::object ViewAsNumPy(const braze_array& array, nb::handle base, bool writable) {
  return array.shape.type == BRAZE_TOKEN ? nb::none() : NewView(array, nullptr, base, writable);
}

nb::object CopyToNumPy(const braze_array& array) {
  const Held copy = NewNumPy(Shape(array.shape));
  const size_t bytes = copy.view.shape.size() * braze_type_size(array.shape.type);
  if (bytes > 0) std::memcpy(copy.view.data, array.data, bytes);
  return copy.array;
}

Held NewNumPy(const Shape& shape) { return AsNumPy(Unwrap(Array::Allocate(shape))); }

Held AsNumPy(const Array& array) {
  return {ViewAsNumPy({array.shape().ToC(), array.data()}, Keep(array), true), array, true};
}

}  // namespace braze::python
