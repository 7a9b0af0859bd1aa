#include "api/python/jax.h"

#include <nanobind/stl/optional.h>

#include <cstring>
#include <optional>
#include <string>

#include "api/jax/host.h"
#include "api/python/callbacks.h"
#include "api/python/gil.h"

namespace braze::python {
namespace {

// xla::FfiLoadedHostCallbacks, which jaxlib passes with each run of a program that has callbacks.
struct HostCallbacks {
  PyObject** callables;
  int32_t count;
};

nb::handle FindCallback(const braze_call& call) {
  const auto* callbacks = static_cast<const HostCallbacks*>(call.context);
  for (const braze_attribute* a = call.attributes; a != call.attributes + call.attribute_count;
       ++a) {
    if (std::strcmp(a->name, "index") != 0 || a->array.shape.type != BRAZE_U64) continue;
    const uint64_t index = *static_cast<const uint64_t*>(a->array.data);
    if (callbacks != nullptr && index < callbacks->count) return callbacks->callables[index];
  }
  throw Error("JAX did not pass the program's Python callbacks");
}

// No exception can pass through jaxlib, so Python is told to raise this one when the call returns.
Status RaiseLater(const nb::python_error& error) {
  const auto raise = [](void* exception) {
    const nb::object owned = nb::steal(static_cast<PyObject*>(exception));
    PyErr_SetObject(owned.type().ptr(), owned.ptr());
    return -1;
  };
  Py_AddPendingCall(raise, error.value().inc_ref().ptr());
  return {BRAZE_CANCELLED, "the computation was interrupted"};
}

braze_error* Interrupt(void*) {
  if (HandleSignals()) return nullptr;
  const HeldGil gil;
  return RaiseLater(nb::python_error()).ToC();
}

Status RunCallback(const std::function<void()>& body) {
  const HeldGil gil;
  if (CallPython(body).ok()) return {};
  const nb::python_error error;
  if (error.matches(PyExc_KeyboardInterrupt) && OnMainThread()) return RaiseLater(error);
  // The stock backend's words. Equinox reads the exception's type and message from the traceback.
  return {BRAZE_INTERNAL, std::string("CpuCallback error calling callback: ") + error.what()};
}

// jax.debug.print, jax.pure_callback, jax.experimental.io_callback and the like.
Status Callback(const braze_call& call) {
  return RunCallback([&] { SetResults(call, Call(FindCallback(call), CopyOperands(call))); });
}

// jax.experimental.buffer_callback, which works in the program's own memory.
Status BufferCallback(const braze_call& call) {
  return RunCallback([&] {
    nb::list arguments;
    arguments.append(nb::none());
    for (size_t i = 0; i < call.operand_count; ++i) {
      arguments.append(ViewAsNumPy(call.operands[i], {}, /*writable=*/false));
    }
    for (size_t i = 0; i < call.result_count; ++i) {
      arguments.append(ViewAsNumPy(call.results[i], {}, /*writable=*/true));
    }
    Call(FindCallback(call), arguments);
  });
}

nb::capsule StartPlugin() {
  const Options options = {.custom_calls = {{"xla_ffi_python_cpu_callback", Callback},
                                            {"xla_ffi_partitioned_python_cpu_callback", Callback},
                                            {"xla_buffer_python_cpu_callback", BufferCallback}},
                           .interrupt = Interrupt};
  braze_jax_set_options(Unwrap(options.ToHandle()).get());
  return {GetPjrtApi(), "pjrt_c_api"};
}

template <typename Wait>
void AwaitProcesses(const Wait& wait) {
  Check([&] {
    const ReleasedGil released;
    return Status(wait());
  }());
}

// This process's rank, and what all have given.
nb::tuple ShareWithProcesses(const nb::bytes& own) {
  int rank = 0;
  int size = 0;
  AwaitProcesses([&] { return braze_jax_join(&rank, &size); });
  const std::string given(own.c_str(), own.size());
  std::string all = given;
  all.resize(given.size() * size);
  if (size > 1) {
    AwaitProcesses([&] { return braze_jax_share(given.data(), std::ssize(given), all.data()); });
  }
  return nb::make_tuple(rank, nb::bytes(all.data(), all.size()));
}

using MaybeCapsule = std::optional<nb::capsule>;

void* Pointer(const MaybeCapsule& capsule) { return capsule ? capsule->data() : nullptr; }

}  // namespace

void DefineJax(nb::module_& module) {
  using nb::literals::operator""_a;
  module.def("share_with_processes", ShareWithProcesses);
  module.def("start_plugin", StartPlugin);
  module.def("leave_processes", braze_jax_leave, nb::call_guard<ReleasedGil>());
  module.def(
      "register_ffi_handler",
      [](const char* target, const nb::capsule& execute, const MaybeCapsule& instantiate,
         const MaybeCapsule& prepare, const MaybeCapsule& initialize) {
        braze_jax_register_handler(target, Pointer(instantiate), Pointer(prepare),
                                   Pointer(initialize), execute.data());
      },
      "target"_a, "execute"_a, "instantiate"_a.none(), "prepare"_a.none(), "initialize"_a.none());
  module.def(
      "register_ffi_type",
      [](const char* name, const nb::capsule& id, const MaybeCapsule& info) {
        braze_jax_register_type(name, id.data(), Pointer(info));
      },
      "name"_a, "id"_a, "info"_a.none());
}

}  // namespace braze::python
