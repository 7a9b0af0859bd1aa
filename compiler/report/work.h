// Counts the arithmetic and the memory traffic of a task.
#pragma once

#include <map>

#include "compiler/plan/task.h"
#include "compiler/report/report.h"

namespace braze {

struct TaskWork {
  // Without its bytes.
  Work work;
  // In bytes. An element may be counted more than once.
  std::map<BufferId, double> reads, writes;
};

TaskWork CountWork(const Task& task);

}  // namespace braze
