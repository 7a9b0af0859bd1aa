#include "api/python/callbacks.h"

#include <cxxabi.h>
#include <pthread.h>

#include <cstring>
#include <ctime>
#include <memory>
#include <string>

#include "api/python/gil.h"

namespace braze::python {
namespace {

// Taking the GIL from a busy thread costs 5 ms.
constexpr int64_t kNanosecondsBetweenPolls = 100'000'000;

pthread_t main_thread;

nb::dict ToDictionary(const braze_attribute* attributes, size_t count) {
  nb::dict dictionary;
  for (const braze_attribute* a = attributes; a != attributes + count; ++a) {
    if (a->array.data != nullptr) {
      dictionary[a->name] = CopyToNumPy(a->array)[nb::tuple()];
    } else if (a->string != nullptr) {
      dictionary[a->name] =
          nb::bytes(a->string, a->size).attr("decode")("utf-8", "surrogateescape");
    } else {
      dictionary[a->name] = ToDictionary(a->members, a->size);
    }
  }
  return dictionary;
}

}  // namespace

void FindMainThread() {
  main_thread =
      nb::cast<pthread_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
}

bool OnMainThread() { return pthread_equal(pthread_self(), main_thread) != 0; }

bool HandleSignals() {
  if (!OnMainThread()) return true;
  timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const int64_t now = time.tv_sec * 1'000'000'000 + time.tv_nsec;
  static int64_t next_poll = 0;
  if (now < next_poll) return true;
  next_poll = now + kNanosecondsBetweenPolls;
  const HeldGil gil;
  return PyErr_CheckSignals() == 0;
}

Status CallPython(const std::function<void()>& body) {
  const HeldGil gil;
  try {
    body();
    return {};
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const abi::__forced_unwind&) {
    // The function let go of the GIL, and the interpreter has exited since.
    Hang();
  }
  return {BRAZE_INTERNAL, "a Python function raised an exception"};
}

nb::list CopyOperands(const braze_call& call) {
  nb::list operands;
  for (size_t i = 0; i < call.operand_count; ++i) operands.append(CopyToNumPy(call.operands[i]));
  return operands;
}

void SetResults(const braze_call& call, nb::handle values) {
  if (call.result_count == 0) return;
  const bool listed = nb::isinstance<nb::tuple>(values) ||
                      (call.result_count > 1 && nb::isinstance<nb::list>(values));
  const nb::tuple all = listed ? nb::tuple(values) : nb::make_tuple(values);
  if (all.size() != call.result_count) {
    throw Error("the function must return " + std::to_string(call.result_count) + " arrays, not " +
                std::to_string(all.size()));
  }
  for (size_t i = 0; i < call.result_count; ++i) {
    const Shape shape(call.results[i].shape);
    const std::string what = "result " + std::to_string(i) + " of the function";
    const Held value = Hold(all[i], shape.type, what);
    if (value.view.shape != shape) {
      throw Error(what + " must be " + shape.ToString() + ", not " + value.view.shape.ToString());
    }
    const size_t bytes = shape.size() * braze_type_size(shape.type);
    if (bytes > 0) std::memcpy(call.results[i].data, value.view.data, bytes);
  }
}

CustomCall WrapFunction(nb::handle function) {
  // The last copy may die on a thread that does not have the GIL.
  const std::shared_ptr<PyObject> kept(function.inc_ref().ptr(), [](PyObject* object) {
    const HeldGil gil;
    Py_DECREF(object);
  });
  return [kept](const braze_call& call) {
    return CallPython([&] {
      SetResults(call, Call(kept.get(), CopyOperands(call),
                            ToDictionary(call.attributes, call.attribute_count)));
    });
  };
}

}  // namespace braze::python
