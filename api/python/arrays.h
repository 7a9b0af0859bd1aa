// NumPy and DLPack arrays as Braze's, and back. Everything here needs the GIL and may throw.
#pragma once

#include <nanobind/nanobind.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "braze/braze.h"

namespace braze::python {

namespace nb = nanobind;

// Reaches Python as braze.Error.
struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};

// Names from a file need not be UTF-8.
nb::object Text(std::string_view text);

// Raises the Python exception that ended the run, if there is one, and otherwise braze.Error with
// the status's code.
void Check(const Status& status);

template <typename T>
T Unwrap(Result<T> result) {
  Check(result.status());
  return *std::move(result);
}

// A dense array, and the NumPy array that keeps its memory alive.
struct Held {
  nb::object array;
  Output view;
  // Whether writing to it changes the object that it was made from.
  bool writable;
};

// Copies only an array that is not dense, aligned and in native byte order. Numbers and lists
// become arrays of `type`. `what` names the object in errors.
Held Hold(nb::handle object, braze_type type, const std::string& what);

// None for a token.
nb::object Dtype(braze_type type);
// `base` keeps the memory alive, if anything does.
nb::object ViewAsNumPy(const braze_array& array, nb::handle base, bool writable);
nb::object CopyToNumPy(const braze_array& array);
Held NewNumPy(const Shape& shape);
Held AsNumPy(const Array& array);

}  // namespace braze::python
