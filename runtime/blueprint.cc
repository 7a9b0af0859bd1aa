#include "runtime/blueprint.h"

#include <functional>
#include <map>
#include <string_view>

#include "runtime/status.h"

namespace braze {
namespace {

std::map<uint64_t, blueprint::Factory*>& Factories() {
  static auto* factories = new std::map<uint64_t, blueprint::Factory*>;
  return *factories;
}

}  // namespace

uint64_t blueprint::Register(const std::type_info& name, Factory* factory) noexcept {
  const uint64_t number = std::hash<std::string_view>()(name.name());
  // Two private functions may share a name, and then neither is built in place of the other.
  const auto [entry, is_new] = Factories().try_emplace(number, factory);
  if (!is_new) entry->second = nullptr;
  return number;
}

absl::Status blueprint::Malformed() { return Internal("a routine's blueprint is malformed"); }

absl::StatusOr<std::shared_ptr<Routine>> Blueprint::Build(const CustomCallResolver& resolve) const {
  const auto found = Factories().find(factory);
  if (found == Factories().end() || found->second == nullptr) return blueprint::Malformed();
  return found->second(arguments, resolve);
}

}  // namespace braze
