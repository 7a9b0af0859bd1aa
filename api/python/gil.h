// Taking and leaving the GIL, also on a daemon thread while the interpreter exits.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

namespace braze::python {

// Before 3.14, Python ends a thread that asks for the GIL too late by unwinding its stack, which
// aborts the process at the first frame that must not throw. So the thread hangs instead, as
// it does in newer versions.
[[noreturn]] inline void Hang() {
  while (true) pause();
}

template <typename Take>
auto TakeGilOrHang(Take take) try {
  return take();
} catch (const abi::__forced_unwind&) {
  Hang();
}

// A Python function may let go of the GIL. The objects around the call must not be freed without
// it.
inline nanobind::object Call(nanobind::handle function, const nanobind::list& arguments,
                             nanobind::handle keywords = {}) {
  const nanobind::tuple positional(arguments);
  PyObject* result = TakeGilOrHang(
      [&] { return PyObject_Call(function.ptr(), positional.ptr(), keywords.ptr()); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

class HeldGil {
 public:
  HeldGil() {
    // Once the interpreter is gone, asking for the GIL crashes.
    if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) Hang();
    state_ = TakeGilOrHang(PyGILState_Ensure);
  }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    TakeGilOrHang([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_;
};

}  // namespace braze::python
