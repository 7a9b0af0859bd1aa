#include "api/inspect/environment.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "api/inspect/formats.h"
#include "runtime/status.h"

namespace braze {
namespace {

constexpr std::string_view kStandardError = "-";

// Each process of a job can have files of its own.
std::string Setting(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : absl::StrReplaceAll(value, {{"%p", absl::StrCat(getpid())}});
}

class ProcessProfile {
 public:
  static ProcessProfile& Get() {
    static auto* profile = new ProcessProfile;
    return *profile;
  }

  absl::Status Add(std::shared_ptr<const Inspection> inspection, std::string_view files) {
    const std::scoped_lock lock(mutex_);
    if (process_ != getpid()) BRAZE_RETURN_IF_ERROR(Begin(files));
    inspections_.push_back(std::move(inspection));
    return absl::OkStatus();
  }

 private:
  // A file that cannot be written is reported now, rather than after a long job.
  absl::Status Begin(std::string_view files) {
    paths_.clear();
    inspections_.clear();
    for (const std::string_view file : absl::StrSplit(files, ',', absl::SkipEmpty())) {
      std::error_code reported_below;
      paths_.emplace_back(file);
      if (file == kStandardError) continue;
      paths_.back() = std::filesystem::absolute(file, reported_below);
      BRAZE_RETURN_IF_ERROR(WriteText(paths_.back(), ""));
    }
    if (process_.exchange(getpid()) == 0) std::atexit([] { Get().Finish(); });
    return absl::OkStatus();
  }

  void Finish() {
    // A forked child leaves its parent's files alone.
    if (process_ != getpid()) return;
    if (const absl::Status status = Write(); !status.ok())
      absl::FPrintF(stderr, "BRAZE_PROFILE: %s\n", status.message());
  }

  absl::Status Write() {
    const std::scoped_lock lock(mutex_);
    BRAZE_ASSIGN_OR_RETURN(const Profile profile, Profile::Read(inspections_));
    absl::Status status;
    for (const std::string& path : paths_) {
      if (path == kStandardError) {
        std::fputs(ToTable(profile).c_str(), stderr);
      } else {
        status.Update(WriteText(path, FormatOfFile(path)(profile)));
      }
    }
    return status;
  }

  std::mutex mutex_;
  std::atomic<pid_t> process_ = 0;
  std::vector<std::string> paths_;
  Inspections inspections_;
};

}  // namespace

bool IsInspected(const CompileOptions& options) {
  return IsTimed(options) || !options.dump_directory.empty() || !Setting("BRAZE_DUMP").empty();
}

bool IsTimed(const CompileOptions& options) {
  return options.inspect || !Setting("BRAZE_PROFILE").empty();
}

absl::StatusOr<std::string> NewDumpFolder(std::string_view name) {
  static std::atomic<int> count = 0;
  const std::filesystem::path root = Setting("BRAZE_DUMP");
  if (root.empty()) return "";
  std::string folder = absl::StrFormat("%04d_%.100s", count++, name);
  for (char& c : folder) {
    if (!absl::ascii_isalnum(c) && c != '.' && c != '-') c = '_';
  }
  std::error_code error;
  std::filesystem::create_directories(root / folder, error);
  if (error) return InvalidArgument("BRAZE_DUMP: cannot write to ", (root / folder).string());
  return (root / folder).string();
}

absl::Status Publish(const std::shared_ptr<Inspection>& inspection, const CompileOptions& options) {
  if (options.inspect) options.inspect(inspection);
  if (!options.dump_directory.empty()) {
    const Profile profile = Profile::Explain({inspection});
    for (const char* file : {"/explain.txt", "/explain.json", "/explain.html", "/explain.dot"})
      BRAZE_RETURN_IF_ERROR(WriteText(options.dump_directory + file, FormatOfFile(file)(profile)));
  }
  const std::string files = Setting("BRAZE_PROFILE");
  if (files.empty()) return absl::OkStatus();
  // Without the module, whose weights should not outlive their program.
  auto kept = std::make_shared<Inspection>(inspection->report, Module(), inspection->timeline);
  return At("BRAZE_PROFILE", ProcessProfile::Get().Add(std::move(kept), files));
}

}  // namespace braze
