// Plain data as bytes. Aggregates are taken apart by structured binding, so no field can be
// forgotten and a struct needs no code of its own.
//
// Numbers are LEB128 varints, zigzagged if signed. A string or a container is its size and then its
// items, an optional or a shared constant has 0 or 1 items, a variant is its index and its value,
// and an aggregate or a tuple is its members in order. The index of a .braze file is written this
// way, so these rules cannot change.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/machine_code.h"
#include "runtime/tensor.h"

namespace braze {

struct Archive {
  std::string bytes;
  // These stay whole, and the bytes refer to them by position.
  std::vector<Tensor> tensors;
  std::vector<std::shared_ptr<const MachineCode>> code;
};

namespace archive {

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

// Callbacks and pointers to live objects belong to one process, and are left out.
template <typename T>
concept Transient = std::is_pointer_v<T> || kIsA<T, std::function> ||
                    (kIsA<T, std::shared_ptr> && !std::is_const_v<typename T::element_type>);

template <typename T>
concept Container = std::ranges::range<T> && !requires { std::tuple_size<T>::value; };

template <typename T>
concept Variant = requires(T value) { value.valueless_by_exception(); };

template <typename... Alternatives>
std::variant<Alternatives...> VariantBase(const std::variant<Alternatives...>&);

template <typename T, typename Visitor>
void ForEachMember(T& value, const Visitor& visit) {
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wc++26-extensions"
  [[maybe_unused]] auto& [... members] = value;
#pragma clang diagnostic pop
  (visit(members), ...);
}

class Encoder {
 public:
  template <typename T>
  void Put(const T& value) {
    if constexpr (Transient<T>) {
    } else if constexpr (std::is_enum_v<T> || std::is_unsigned_v<T>) {
      PutNumber(static_cast<uint64_t>(value));
    } else if constexpr (std::is_integral_v<T>) {
      PutNumber(value < 0 ? ~(static_cast<uint64_t>(value) << 1)
                          : static_cast<uint64_t>(value) << 1);
    } else if constexpr (std::is_floating_point_v<T>) {
      PutNumber(std::bit_cast<uint64_t>(static_cast<double>(value)));
    } else if constexpr (kIsA<T, std::optional> || kIsA<T, std::shared_ptr>) {
      Put(static_cast<bool>(value));
      if (value) Put(*value);
    } else if constexpr (Variant<T>) {
      Put(value.index());
      std::visit([&](const auto& held) { Put(held); }, value);
    } else if constexpr (Container<T>) {
      Put(value.size());
      for (const auto& item : value) Put(item);
    } else {
      ForEachMember(value, [&](const auto& member) { Put(member); });
    }
  }
  void Put(const std::string& text);
  void Put(const Tensor& tensor);
  void Put(const std::shared_ptr<const MachineCode>& code);

  Archive Finish() && { return std::move(archive_); }

 private:
  void PutNumber(uint64_t number);

  Archive archive_;
};

// Any bytes are safe to read. After the first fault it gives only zeros and empty containers.
class Decoder {
 public:
  explicit Decoder(const Archive& archive) : archive_(archive), rest_(archive.bytes) {}

  template <typename T>
  void Get(T& value) {
    if constexpr (Transient<T>) {
    } else if constexpr (std::is_enum_v<T> || std::is_unsigned_v<T>) {
      value = static_cast<T>(GetNumber());
    } else if constexpr (std::is_integral_v<T>) {
      const uint64_t number = GetNumber();
      value = static_cast<T>(number % 2 != 0 ? ~(number >> 1) : number >> 1);
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(std::bit_cast<double>(GetNumber()));
    } else if constexpr (kIsA<T, std::optional>) {
      value.reset();
      if (GetBelow(2) != 0) value = Take<typename T::value_type>();
    } else if constexpr (kIsA<T, std::shared_ptr>) {
      using Held = std::remove_const_t<typename T::element_type>;
      value = GetBelow(2) != 0 ? std::make_shared<Held>(Take<Held>()) : nullptr;
    } else if constexpr (Variant<T>) {
      GetAlternative(static_cast<decltype(VariantBase(value))&>(value));
    } else if constexpr (Container<T>) {
      GetItems(value);
    } else {
      ForEachMember(value, [&](auto& member) { Get(member); });
    }
  }
  void Get(std::string& text);
  void Get(Tensor& tensor);
  void Get(std::shared_ptr<const MachineCode>& code);

  // Whether all went well and nothing is left over.
  bool Finish() const { return ok_ && rest_.empty(); }

 private:
  // Well above the nesting that the importers allow.
  static constexpr int kMaxDepth = 1000;

  template <typename T>
  T Take() {
    T value{};
    Get(value);
    return value;
  }

  template <typename... Alternatives>
  void GetAlternative(std::variant<Alternatives...>& value) {
    uint64_t index = GetBelow(sizeof...(Alternatives));
    ((index-- == 0 ? void(value = Take<Alternatives>()) : void()), ...);
  }

  template <typename T>
  void GetItems(T& items) {
    items.clear();
    if (++depth_ > kMaxDepth) Fail();
    for (uint64_t count = GetSize(); count > 0 && ok_; --count) {
      if constexpr (requires { typename T::mapped_type; }) {
        items.insert(Take<std::pair<typename T::key_type, typename T::mapped_type>>());
      } else {
        items.insert(items.end(), Take<typename T::value_type>());
      }
    }
    --depth_;
  }

  uint64_t GetNumber();
  uint64_t GetBelow(uint64_t limit);
  // Of something whose items take at least a byte each.
  uint64_t GetSize();
  uint64_t Fail();

  const Archive& archive_;
  std::string_view rest_;
  int depth_ = 0;
  bool ok_ = true;
};

}  // namespace archive

template <typename... Ts>
Archive Encode(const Ts&... values) {
  archive::Encoder encoder;
  (encoder.Put(values), ...);
  return std::move(encoder).Finish();
}

// False unless the archive holds just such values.
template <typename... Ts>
[[nodiscard]] bool Decode(const Archive& archive, Ts&... values) {
  archive::Decoder decoder(archive);
  (decoder.Get(values), ...);
  return decoder.Finish();
}

}  // namespace braze
