// braze._core, on which the package's Python is built. _core.pyi describes it.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/command.h"
#include "api/python/arrays.h"
#include "api/python/callbacks.h"
#include "api/python/description.h"
#include "api/python/gil.h"
#include "api/python/jax.h"
#include "braze/braze.h"

namespace braze::python {
namespace {

template <typename Function>
auto WithoutGil(Function function) {
  const ReleasedGil released;
  return function();
}

nb::list Describe(const std::vector<Parameter>& parameters) {
  nb::list described;
  for (const auto& [name, shape] : parameters) {
    described.append(nb::make_tuple(name, Dtype(shape.type), shape.dims));
  }
  return described;
}

class Callable {
 public:
  explicit Callable(Program program) : program_(std::move(program)), inputs_(program_.inputs()) {
    for (const Parameter& input : inputs_) labels_.push_back("input '" + input.name + "'");
  }

  nb::list inputs() const { return Describe(inputs_); }
  std::string recompile_reason() const { return program_.recompile_reason(); }

  void Save(const nb::bytes& path) const {
    const std::string name(path.c_str(), path.size());
    Check(WithoutGil([&] { return program_.Save(name); }));
  }

  // With no arguments, for the shapes that the model declares. With `seconds`, a profile.
  std::string Report(const std::vector<nb::object>& arguments, std::optional<double> seconds,
                     const std::string& format) const {
    const bool is_declared = arguments.empty() && !seconds;
    if (!is_declared) CheckCount(arguments.size());
    std::vector<Held> held;
    std::vector<Input> inputs;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Output view =
          is_declared
              ? Output(inputs_[i].shape, nullptr)
              : held.emplace_back(Hold(arguments[i], inputs_[i].shape.type, labels_[i])).view;
      inputs.emplace_back(view.shape, view.data);
    }
    return Unwrap(WithoutGil([&] {
      return seconds ? program_.Profile(inputs, *seconds, format.c_str())
                     : program_.Explain(inputs, format.c_str());
    }));
  }

  nb::list Run(const std::vector<nb::object>& arguments,
               const std::optional<std::vector<nb::object>>& out) const {
    CheckCount(arguments.size());
    std::vector<Held> held;
    std::vector<Shape> shapes;
    std::vector<Input> inputs;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Output& view =
          held.emplace_back(Hold(arguments[i], inputs_[i].shape.type, labels_[i])).view;
      shapes.push_back(view.shape);
      inputs.emplace_back(view.shape, view.data);
    }
    const Result<Executable> specialized = WithoutGil([&] { return program_.Prepare(shapes); });
    if (specialized.status().code() == BRAZE_FAILED_PRECONDITION) return RunInStages(inputs, out);
    const Executable executable = Unwrap(specialized);
    const std::vector<Held> results = PlaceResults(executable, held, out);
    std::vector<Output> outputs;
    nb::list arrays;
    for (const Held& result : results) {
      outputs.push_back(result.view);
      arrays.append(result.array);
    }
    Check(WithoutGil([&] { return executable.Run(inputs, outputs); }));
    return arrays;
  }

  // For dense arrays that the caller keeps alive. DLPack would take microseconds over each weight.
  nb::list RunAt(const std::vector<uintptr_t>& addresses, const std::vector<Dims>& dims) const {
    if (addresses.size() != inputs_.size() || dims.size() != inputs_.size()) {
      throw Error("the program takes " + std::to_string(inputs_.size()) + " inputs");
    }
    std::vector<Input> inputs;
    inputs.reserve(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const void* data = reinterpret_cast<const void*>(addresses[i]);
      inputs.emplace_back(Shape{inputs_[i].shape.type, dims[i]}, data);
    }
    return RunInStages(inputs, std::nullopt);
  }

  // Nothing if they depend on the inputs.
  std::optional<nb::list> outputs() const {
    std::vector<Shape> shapes;
    for (const Parameter& input : inputs_) shapes.push_back(input.shape);
    const Result<Executable> executable = WithoutGil([&] { return program_.Specialize(shapes); });
    if (!executable.ok()) return std::nullopt;
    std::vector<Parameter> results;
    for (const Shape& shape : executable->outputs()) results.push_back({"", shape});
    return Describe(results);
  }

 private:
  void CheckCount(size_t count) const {
    if (count == inputs_.size()) return;
    throw Error("the program takes " + std::to_string(inputs_.size()) + " inputs, but got " +
                std::to_string(count));
  }

  // The results' shapes are known only afterwards.
  nb::list RunInStages(const std::vector<Input>& inputs,
                       const std::optional<std::vector<nb::object>>& out) const {
    const std::vector<Array> results = Unwrap(WithoutGil([&] { return program_.Run(inputs); }));
    if (out && out->size() != results.size()) {
      throw Error("`out` must have " + std::to_string(results.size()) + " arrays");
    }
    nb::list arrays;
    for (const Array& result : results) {
      nb::object array = AsNumPy(result).array;
      if (out && !(*out)[arrays.size()].is_none()) {
        const std::string what = "out[" + std::to_string(arrays.size()) + "]";
        const Held given = Hold((*out)[arrays.size()], result.shape().type, what);
        if (!given.writable) throw Error(what + " is written, so" + kWritable);
        if (given.view.shape != result.shape())
          throw Error(what + " must be " + result.shape().ToString());
        given.array[nb::ellipsis()] = array;
        array = given.array;
      }
      arrays.append(array);
    }
    return arrays;
  }

  // Each result goes to the array given for it, or to the input donated to it, or to new memory.
  std::vector<Held> PlaceResults(const Executable& executable, const std::vector<Held>& inputs,
                                 const std::optional<std::vector<nb::object>>& out) const {
    const std::vector<Shape> shapes = executable.outputs();
    if (out && out->size() != shapes.size()) {
      throw Error("`out` must have " + std::to_string(shapes.size()) + " arrays");
    }
    std::vector<const Held*> donors(shapes.size());
    for (const auto [input, output] : executable.donations()) {
      if (!inputs[input].writable) throw Error(labels_[input] + " is donated, so" + kWritable);
      if (output >= 0) donors[output] = &inputs[input];
    }
    std::vector<Held> results;
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (out && !(*out)[i].is_none()) {
        const std::string what = "out[" + std::to_string(i) + "]";
        results.push_back(Hold((*out)[i], shapes[i].type, what));
        if (!results[i].writable) throw Error(what + " is written, so" + kWritable);
      } else if (donors[i] != nullptr) {
        const Output view(shapes[i], donors[i]->view.data);
        results.push_back({ViewAsNumPy(view.ToC(), donors[i]->array, true), view, true});
      } else {
        results.push_back(NewNumPy(shapes[i]));
      }
    }
    return results;
  }

  static constexpr const char* kWritable = " it must be a writable, contiguous array";

  Program program_;
  std::vector<Parameter> inputs_;
  std::vector<std::string> labels_;
};

Callable CompileModel(const Model& model, Options options,
                      const std::map<size_t, nb::object>& frozen,
                      const std::map<std::string, nb::object>& custom_calls) {
  const std::vector<Parameter> parameters = model.parameters();
  std::vector<Held> held;
  for (const auto& [position, value] : frozen) {
    const Parameter& parameter = parameters.at(position);
    held.push_back(Hold(value, parameter.shape.type, "parameter '" + parameter.name + "'"));
    options.frozen.emplace(position, Input(held.back().view.shape, held.back().view.data));
  }
  for (const auto& [target, function] : custom_calls) {
    options.custom_calls[target] = WrapFunction(function);
  }
  options.interrupt = [](void*) {
    return HandleSignals() ? nullptr : braze_error_new(BRAZE_CANCELLED, "interrupted");
  };
  return Callable(Unwrap(WithoutGil([&] { return Compile(model, options); })));
}

int RunCommand(const std::vector<nb::bytes>& arguments) {
  std::vector<const char*> argv;
  argv.reserve(arguments.size());
  for (const nb::bytes& argument : arguments) argv.push_back(argument.c_str());
  return braze_command(static_cast<int>(argv.size()), argv.data());
}

void Define(nb::module_& module) {
  // A program in a reference cycle with its custom call lasts until exit, which is no fault.
  nb::set_leak_warnings(false);
  FindMainThread();
  module.attr("version") = braze_version();
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "braze";
  error.attr("code") = int{BRAZE_INVALID_ARGUMENT};

  nb::class_<Model>(module, "Model")
      .def_static("load",
                  [](const nb::bytes& path) {
                    const std::string name(path.c_str(), path.size());
                    return Unwrap(WithoutGil([&] { return Model::Load(name); }));
                  })
      .def_static("parse",
                  [](const nb::bytes& bytes) {
                    const std::string_view view(bytes.c_str(), bytes.size());
                    return Unwrap(WithoutGil([&] { return Model::Parse(view); }));
                  })
      .def("parameters", [](const Model& model) { return Describe(model.parameters()); })
      .def("describe", DescribeModel)
      .def("override",
           [](const Model& model, const std::vector<std::string>& names) {
             return Unwrap(WithoutGil([&] { return model.Override(names); }));
           })
      .def("compile", CompileModel);
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("threads", &Options::threads)
      .def_rw("bf16", &Options::bf16)
      .def_rw("seed", &Options::seed)
      .def_rw("donate", &Options::donate)
      .def_rw("pad_shapes", &Options::pad_shapes)
      .def_rw("disabled_passes", &Options::disabled_passes)
      .def_rw("dump_directory", &Options::dump_directory);
  nb::class_<Callable>(module, "Program")
      .def("inputs", &Callable::inputs)
      .def("recompile_reason", &Callable::recompile_reason)
      .def("save", &Callable::Save)
      .def("report", &Callable::Report, nb::arg("inputs"), nb::arg("seconds").none(),
           nb::arg("format"))
      .def("outputs", &Callable::outputs)
      .def("run_at", &Callable::RunAt)
      .def("run", &Callable::Run, nb::arg("inputs"), nb::arg("out").none());
  module.def("run_command", RunCommand);
  DefineJax(module);
}

}  // namespace
}  // namespace braze::python

NB_MODULE(_core, module) { braze::python::Define(module); }
