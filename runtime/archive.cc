#include "runtime/archive.h"

namespace braze::archive {

void Encoder::PutNumber(uint64_t number) {
  for (; number >= 0x80; number >>= 7) archive_.bytes.push_back(static_cast<char>(number | 0x80));
  archive_.bytes.push_back(static_cast<char>(number));
}

void Encoder::Put(const std::string& text) {
  Put(text.size());
  archive_.bytes += text;
}

void Encoder::Put(const Tensor& tensor) {
  Put(archive_.tensors.size());
  archive_.tensors.push_back(tensor);
}

void Encoder::Put(const std::shared_ptr<const MachineCode>& code) {
  if (code != nullptr) archive_.code.push_back(code);
  Put(code != nullptr ? archive_.code.size() : 0);
}

uint64_t Decoder::Fail() {
  ok_ = false;
  rest_ = {};
  return 0;
}

uint64_t Decoder::GetNumber() {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
  return Fail();
}

uint64_t Decoder::GetBelow(uint64_t limit) {
  const uint64_t number = GetNumber();
  return number < limit ? number : Fail();
}

uint64_t Decoder::GetSize() {
  const uint64_t size = GetNumber();
  return size <= rest_.size() ? size : Fail();
}

void Decoder::Get(std::string& text) {
  const uint64_t size = GetSize();
  text = rest_.substr(0, size);
  rest_.remove_prefix(size);
}

void Decoder::Get(Tensor& tensor) {
  const uint64_t position = GetBelow(archive_.tensors.size());
  if (ok_) tensor = archive_.tensors[position];
}

void Decoder::Get(std::shared_ptr<const MachineCode>& code) {
  const uint64_t position = GetBelow(archive_.code.size() + 1);
  code = position == 0 ? nullptr : archive_.code[position - 1];
}

}  // namespace braze::archive
