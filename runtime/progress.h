// A line on standard error that says what slow work has got to. It appears only on a terminal, only
// after half a second, and is erased when the work ends. BRAZE_PROGRESS=0 turns it off.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace braze {

// The line has a part for each of these that is alive, oldest first. Thread-safe.
class Progress {
 public:
  // Advance() counts up to `total`, where that is not 0.
  explicit Progress(std::string_view activity, int64_t total = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void Advance(std::string_view detail = "");

 private:
  friend class StatusLine;

  std::string activity_;
  std::string detail_;
  int64_t done_ = 0;
  int64_t total_;
};

}  // namespace braze
