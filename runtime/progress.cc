#include "runtime/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace braze {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kDelay(500);
constexpr std::chrono::milliseconds kInterval(100);
constexpr char kEraseLine[] = "\r\033[K";

bool IsSetTo(const char* variable, std::string_view value) {
  const char* setting = std::getenv(variable);
  return setting != nullptr && setting == value;
}

// A forked child has lost the thread that draws.
bool IsWanted() {
  static const bool wanted =
      isatty(STDERR_FILENO) != 0 && !IsSetTo("TERM", "dumb") && !IsSetTo("BRAZE_PROGRESS", "0");
  static const pid_t process = getpid();
  return wanted && process == getpid();
}

bool IsInBackground() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

// A line that wrapped could not be erased.
size_t UsableColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

}  // namespace

// A thread of its own draws it, so that it also shows during one long piece of work.
class StatusLine {
 public:
  static StatusLine& Get() {
    static auto* line = new StatusLine;
    return *line;
  }

  void Add(const Progress* part) {
    const std::scoped_lock lock(mutex_);
    if (parts_.empty()) start_ = Clock::now();
    parts_.push_back(part);
    has_parts_.notify_one();
  }

  void Remove(const Progress* part) {
    const std::scoped_lock lock(mutex_);
    std::erase(parts_, part);
    if (parts_.empty() && std::exchange(is_visible_, false)) std::fputs(kEraseLine, stderr);
  }

  void Advance(Progress& part, std::string_view detail) {
    const std::scoped_lock lock(mutex_);
    ++part.done_;
    part.detail_ = detail;
  }

 private:
  StatusLine() { std::thread(&StatusLine::KeepDrawing, this).detach(); }

  [[noreturn]] void KeepDrawing() {
    while (true) {
      std::this_thread::sleep_for(kInterval);
      std::unique_lock lock(mutex_);
      has_parts_.wait(lock, [&] { return !parts_.empty(); });
      if (Clock::now() - start_ < kDelay || IsInBackground()) continue;
      absl::FPrintF(stderr, "%s%s", kEraseLine, Text().substr(0, UsableColumns()));
      is_visible_ = true;
    }
  }

  std::string Text() const {
    const std::chrono::duration<double> elapsed = Clock::now() - start_;
    std::string text = absl::StrFormat("braze %.1f s", elapsed.count());
    for (const Progress* part : parts_) {
      absl::StrAppend(&text, ": ", part->activity_);
      if (part->total_ > 0) absl::StrAppend(&text, " ", part->done_, "/", part->total_);
      if (!part->detail_.empty()) absl::StrAppend(&text, " ", part->detail_);
    }
    return text;
  }

  std::mutex mutex_;
  std::condition_variable has_parts_;
  std::vector<const Progress*> parts_;
  Clock::time_point start_;
  bool is_visible_ = false;
};

Progress::Progress(std::string_view activity, int64_t total) : total_(total) {
  if (!IsWanted()) return;
  activity_ = activity;
  StatusLine::Get().Add(this);
}

Progress::~Progress() {
  if (IsWanted()) StatusLine::Get().Remove(this);
}

void Progress::Advance(std::string_view detail) {
  if (IsWanted()) StatusLine::Get().Advance(*this, detail);
}

}  // namespace braze
