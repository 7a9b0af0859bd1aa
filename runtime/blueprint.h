// How to make a routine, as plain data: a function and its arguments. A compilation builds its
// routines from the same bytes that a saved model holds, so the two cannot differ.
#pragma once

#include <cstdint>
#include <memory>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/archive.h"
#include "runtime/custom_call.h"
#include "runtime/routine.h"

namespace braze {

// It means something only to the build of Braze that made it.
struct Blueprint {
  // Stands for `kMake(arguments...)`, which gives a routine or a StatusOr of one. If `kMake` takes
  // a `const CustomCallResolver&` before those, it is given that of the process that builds it.
  template <auto kMake, typename... Arguments>
  static Blueprint Of(Arguments&&... arguments);

  // The routine still needs its Prepare().
  absl::StatusOr<std::shared_ptr<Routine>> Build(const CustomCallResolver& resolve) const;

  uint64_t factory = 0;
  Archive arguments;
};

namespace blueprint {

using Factory = absl::StatusOr<std::shared_ptr<Routine>>(const Archive&, const CustomCallResolver&);

// Gives a number that is the same in every process. Only static initializers may call it.
uint64_t Register(const std::type_info& name, Factory* factory) noexcept;

absl::Status Malformed();

template <typename Result, typename... Parameters>
std::tuple<std::remove_cvref_t<Parameters>...> StoredArguments(Result (*)(Parameters...));
template <typename Result, typename... Parameters>
std::tuple<std::remove_cvref_t<Parameters>...> StoredArguments(Result (*)(const CustomCallResolver&,
                                                                          Parameters...));

template <auto kMake>
struct FactoryOf {
  using Arguments = decltype(StoredArguments(kMake));

  static absl::StatusOr<std::shared_ptr<Routine>> Build(const Archive& archive,
                                                        const CustomCallResolver& resolve) {
    Arguments arguments;
    if (!Decode(archive, arguments)) return Malformed();
    const auto make = [&]<typename... Ts>(Ts&... each) {
      static_assert(!(archive::Transient<Ts> || ...), "a routine is made from plain data");
      if constexpr (std::is_invocable_v<decltype(kMake), Ts...>) {
        return kMake(std::move(each)...);
      } else {
        return kMake(resolve, std::move(each)...);
      }
    };
    return std::apply(make, arguments);
  }

  // Each function that some lowering names is known from the start of the process.
  static inline const uint64_t kNumber = Register(typeid(FactoryOf), Build);
};

}  // namespace blueprint

template <auto kMake, typename... Arguments>
Blueprint Blueprint::Of(Arguments&&... arguments) {
  using Factory = blueprint::FactoryOf<kMake>;
  return {Factory::kNumber,
          Encode(typename Factory::Arguments(std::forward<Arguments>(arguments)...))};
}

}  // namespace braze
