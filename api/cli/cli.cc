#include "api/cli/cli.h"

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <new>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "api/cli/commands.h"
#include "api/version.h"
#include "compiler/codegen/llvm/version.h"
#include "runtime/cpu.h"
#include "runtime/onednn/library.h"
#include "runtime/status.h"

namespace braze::cli {
namespace {

constexpr char kRunExamples[] = R"(
  braze run examples/mlp.hlo
  braze run model.mlir --inputs inputs.npz -o results.npz
  braze run model.hlo --inputs weights.npz --input x=batch.npy --expect results.npz)";
constexpr char kCompileExamples[] = R"(
  braze compile model.onnx --shape input_ids=1x128 -o model.braze
  braze compile model.hlo --inputs weights.npz --freeze 0-160 -o model.braze)";
constexpr char kOptExamples[] = R"(
  braze opt model.hlo
  braze opt model.hlo --passes simplify
  braze opt model.hlo --dump stages)";
constexpr char kBenchExamples[] = R"(
  braze bench model.hlo --freeze 0-5 --threads 1
  braze bench model.mlirbc --shape arg0=1x128 --json)";
constexpr char kExplainExamples[] = R"(
  braze explain examples/mlp.hlo --freeze 1-4)";
constexpr char kProfileExamples[] = R"(
  braze profile model.onnx --shape input_ids=1x128 --html profile.html --trace trace.json)";
constexpr char kCheckExamples[] = R"(
  braze check model.hlo --inputs inputs.npz)";

std::string Version() {
  return absl::StrCat("braze ", kVersion, "\noneDNN ", OneDnnVersion(), "\nLLVM ", LlvmVersion(),
                      "\ninstruction set ", Name(HostIsa()));
}

// CLI11's own check of this lets NaN through.
std::string CheckNonNegative(const std::string& text) {
  double value = 0;
  const bool ok = absl::SimpleAtod(text, &value) && std::isfinite(value) && value >= 0;
  return ok ? "" : absl::StrCat("expected a number that is not negative, but got '", text, "'");
}

// An option that may be repeated. Each use takes one argument, so the model may come after it.
CLI::Option* AddRepeated(CLI::App& command, const char* name, std::vector<std::string>& values,
                         const char* argument, const char* description) {
  return command.add_option(name, values, description)
      ->option_text(argument)
      ->allow_extra_args(false);
}

CLI::App& AddCommand(CLI::App& app, const char* name, const char* description, const char* examples,
                     JobFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.footer(absl::StrCat("EXAMPLES:", examples));
  command
      .add_option("MODEL", flags.model,
                  "HLO text, StableHLO text or bytecode, ONNX, or a .braze file")
      ->required()
      ->option_text(" ");

  command.option_defaults()->group("INPUTS");
  AddRepeated(command, "--inputs", flags.input_files, "FILE.npz",
              "Arrays by parameter name, or by position as arr_0, arr_1, ...");
  AddRepeated(command, "--input", flags.inputs, "NAME=FILE.npy", "One input, by name or position");
  AddRepeated(command, "--shape", flags.shapes, "NAME=1x128",
              "The extents of an input that is not given, where the model leaves them open");
  AddRepeated(command, "--freeze", flags.freeze, "PARAMS",
              "Inputs to compile in as constant weights: names, patterns and ranges of positions, "
              "such as w1,layer*,4-7");
  CompileOptions& compile = flags.compile;
  command.add_option("--seed", compile.seed, "For random inputs and rng ops (default 0)")
      ->option_text("N");

  command.option_defaults()->group("COMPILER");
  command.add_option("--threads", compile.threads, "Default: all cores, or BRAZE_NUM_THREADS")
      ->check(CLI::Range(1, kMaxThreads))
      ->option_text("N");
  const auto set_precision = [&flags](const std::string& precision) {
    flags.precision_is_chosen = true;
    flags.compile.precision = precision == "bf16" ? Precision::kBf16 : Precision::kExact;
  };
  command
      .add_option_function<std::string>("--precision", set_precision,
                                        "bf16 rounds the operands of f32 contractions to bf16")
      ->check(CLI::IsMember({"exact", "bf16"}))
      ->option_text("exact|bf16");
  AddRepeated(command, "--disable", flags.disabled, "A,B",
              "Passes to leave out, besides those in BRAZE_DISABLE")
      ->delimiter(',');
  command.add_option("--dump", compile.dump_directory, "Write the IR here after each pass")
      ->option_text("DIR");

  command.option_defaults()->group("OPTIONS");
  return command;
}

void AddReportFlags(CLI::App& command, ReportFlags& flags) {
  command.add_flag("--json", flags.json, "Print the report as JSON");
  command.add_option("--html", flags.html, "Write a page with the graph before and after fusion")
      ->option_text("FILE");
  command.add_option("--dot", flags.dot, "Write the steps as a graph for Graphviz")
      ->option_text("FILE");
}

int Fail(std::string_view message) {
  std::fflush(stdout);
  absl::FPrintF(stderr, "%s\n", message);
  return 1;
}

int ParseAndRun(int argc, const char* const* argv) {
  CLI::App app("Braze compiles HLO, StableHLO and ONNX programs for this CPU, and runs them.",
               "braze");
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(absl::StrCat("EXAMPLES:", kRunExamples, kCompileExamples, kOptExamples, kBenchExamples,
                          kExplainExamples, kProfileExamples, kCheckExamples));
  app.set_version_flag("--version", Version, "Print the versions and the instruction set in use");
  app.require_subcommand(0, 1);
  JobFlags job_flags;

  RunFlags run_flags;
  CLI::App& run =
      AddCommand(app, "run", "Run a model and summarize its results", kRunExamples, job_flags);
  run.add_option("-o,--output", run_flags.output, "Write the results, as arr_0, arr_1, ...")
      ->option_text("OUT.npz");
  run.add_option("--expect", run_flags.expect, "Fail unless the results match these")
      ->option_text("FILE.npz");
  run.add_option("--tolerance", run_flags.tolerance,
                 "Relative to each result's largest magnitude (default 1e-4)")
      ->check(CheckNonNegative)
      ->needs("--expect")
      ->option_text("T");

  std::string saved_path;
  CLI::App& compile =
      AddCommand(app, "compile", "Compile a model and save it, for any command or API to load",
                 kCompileExamples, job_flags);
  compile
      .add_option("-o,--output", saved_path,
                  "It holds native code, so trust it as you would a program")
      ->required()
      ->option_text("MODEL.braze");
  run.add_flag("--json", run_flags.json, "Print the summary as JSON");

  OptFlags opt_flags;
  CLI::App& opt = AddCommand(app, "opt", "Print the IR after the passes", kOptExamples, job_flags);
  AddRepeated(opt, "--passes", opt_flags.passes, "A,B", "Run these alone, in this order; or 'none'")
      ->delimiter(',');

  BenchFlags bench_flags;
  CLI::App& bench =
      AddCommand(app, "bench", "Time compiling and running a model", kBenchExamples, job_flags);
  bench.add_option("--seconds", bench_flags.seconds, "How long to keep calling it (default 1)")
      ->check(CheckNonNegative)
      ->option_text("S");
  bench.add_flag("--json", bench_flags.json, "Print the figures as JSON");

  ReportFlags report_flags;
  CLI::App& explain =
      AddCommand(app, "explain", "List the steps that will run, and what is fused into each",
                 kExplainExamples, job_flags);
  AddReportFlags(explain, report_flags);
  CLI::App& profile =
      AddCommand(app, "profile", "Time each step of a model", kProfileExamples, job_flags);
  AddReportFlags(profile, report_flags);
  profile.add_option("--trace", report_flags.trace, "Write a trace for Perfetto")
      ->option_text("FILE");
  profile.add_option("--seconds", report_flags.seconds, "How long to keep calling it (default 1)")
      ->check(CheckNonNegative)
      ->option_text("S");
  profile.add_option("--top", report_flags.top, "How many steps to print (default 40; 0 for all)")
      ->check(CheckNonNegative)
      ->option_text("N");

  CheckFlags check_flags;
  CLI::App& check =
      AddCommand(app, "check", "Compare the optimized program with the unoptimized one",
                 kCheckExamples, job_flags);
  check
      .add_option("--reference", check_flags.reference,
                  "Default: the evaluator for a small program, else code compiled without the "
                  "optional passes")
      ->check(CLI::IsMember({"evaluator", "compiled"}))
      ->option_text("evaluator|compiled");
  check
      .add_option("--tolerance", check_flags.tolerance,
                  "The largest relative error allowed (default: what rounding can explain)")
      ->check(CheckNonNegative)
      ->option_text("T");
  check.add_flag("--json", check_flags.json, "Print the verdict as JSON");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 1;
  }
  if (app.get_subcommands().empty()) return Fail(app.help());

  job_flags.needs_only_shapes = compile.parsed();
  job_flags.joins_processes = run.parsed() || bench.parsed();
  const absl::StatusOr<Job> job = Job::Load(job_flags);
  const absl::Status status = !job.ok()          ? job.status()
                              : run.parsed()     ? RunCommand(*job, run_flags)
                              : explain.parsed() ? ExplainCommand(*job, report_flags)
                              : profile.parsed() ? ProfileCommand(*job, report_flags)
                              : check.parsed()   ? CheckCommand(*job, check_flags)
                              : compile.parsed() ? CompileCommand(*job, job_flags.model, saved_path)
                              : opt.parsed()     ? OptCommand(*job, opt_flags)
                                                 : BenchCommand(*job, bench_flags);
  if (!status.ok()) return Fail(status.message());
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    return Fail(absl::ErrnoToStatus(errno, "standard output").message());
  }
  return 0;
}

}  // namespace

int Main(int argc, const char* const* argv) {
  try {
    return ParseAndRun(argc, argv);
  } catch (const std::bad_alloc&) {
    return Fail("out of memory");
  }
}

}  // namespace braze::cli
