#include "compiler/import/stablehlo/text_scanner.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "runtime/status.h"

namespace braze::mlir {
namespace {

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '$'; }

template <typename Predicate>
size_t SpanOf(std::string_view text, Predicate belongs) {
  return std::ranges::find_if_not(text, belongs) - text.begin();
}

}  // namespace

TextScanner::TextScanner(std::string_view text, std::string_view file_name)
    : source_(text, file_name), text_(source_.text()) {
  Seek(0);
}

void TextScanner::FailAt(size_t offset, const absl::Status& cause) {
  if (cause.ok()) return;
  if (ok()) status_ = source_.Error(offset, cause);
  offset_ = text_.size();
}

void TextScanner::FailExpecting(std::string_view what) {
  if (!ok()) return;
  FailAt(offset_, InvalidArgument("expected ", what, AtEnd() ? ", but the text ends" : ""));
}

void TextScanner::Seek(size_t offset) {
  if (!ok()) return;
  for (offset_ = offset; offset_ < text_.size();) {
    if (absl::ascii_isspace(text_[offset_])) {
      ++offset_;
    } else if (Sees("//")) {
      offset_ = std::min(text_.find_first_of("\r\n", offset_), text_.size());
    } else {
      break;
    }
  }
}

std::string_view TextScanner::TakeSpan(size_t length) {
  const std::string_view span = text_.substr(offset_, length);
  Seek(offset_ + length);
  return span;
}

bool TextScanner::Take(std::string_view punctuation) {
  if (!Sees(punctuation)) return false;
  TakeSpan(punctuation.size());
  return true;
}

void TextScanner::Expect(std::string_view punctuation) {
  if (!Take(punctuation)) FailExpecting(absl::StrCat("'", punctuation, "'"));
}

std::string_view TextScanner::PeekWord() const {
  if (!absl::ascii_isalpha(Peek()) && Peek() != '_') return {};
  return rest().substr(0, SpanOf(rest(), IsWordCharacter));
}

bool TextScanner::TakeWord(std::string_view word) { return PeekWord() == word && Take(word); }

void TextScanner::ExpectWord(std::string_view word) {
  if (!TakeWord(word)) FailExpecting(absl::StrCat("'", word, "'"));
}

std::string_view TextScanner::Word() {
  const std::string_view word = PeekWord();
  if (word.empty()) FailExpecting("a name");
  return TakeSpan(word.size());
}

std::string_view TextScanner::Name(char sigil) {
  const auto belongs = [](char c) { return IsWordCharacter(c) || c == '-'; };
  const size_t length = Peek() == sigil ? SpanOf(rest().substr(1), belongs) : 0;
  if (length == 0) {
    FailExpecting(absl::StrCat("a name that starts with '", std::string_view(&sigil, 1), "'"));
    return {};
  }
  return TakeSpan(length + 1).substr(1);
}

std::string_view TextScanner::NumberText() {
  const size_t length = SpanOf(
      rest(), [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '+'; });
  if (length == 0) FailExpecting("a number");
  return TakeSpan(length);
}

int64_t TextScanner::Count() {
  const size_t length = SpanOf(rest(), absl::ascii_isdigit);
  int64_t count = 0;
  if (!absl::SimpleAtoi(rest().substr(0, length), &count)) {
    FailExpecting("a whole number of at most 63 bits");
    return 0;
  }
  TakeSpan(length);
  return count;
}

std::string_view TextScanner::RawString() {
  if (Peek() != '"') {
    FailExpecting("a string");
    return {};
  }
  const std::string_view text = rest();
  for (size_t end = text.find('"', 1); end != text.npos; end = text.find('"', end + 1)) {
    const size_t backslashes = end - 1 - text.find_last_not_of('\\', end - 1);
    if (backslashes % 2 == 0) return TakeSpan(end + 1).substr(1, end - 1);
  }
  FailAt(offset_, InvalidArgument("this string does not end"));
  return {};
}

std::string TextScanner::String() {
  const size_t start = offset_;
  const std::string_view raw = RawString();
  std::string text;
  text.reserve(raw.size());
  for (size_t i = 0; i < raw.size(); ++i) {
    char c = raw[i];
    if (c == '\\') {
      c = raw[++i];
      if (c == 'n' || c == 't') {
        c = c == 'n' ? '\n' : '\t';
      } else if (c != '\\' && c != '"') {
        uint32_t byte = 0;
        if (!absl::SimpleHexAtoi(raw.substr(i++, 2), &byte)) {
          FailAt(start, InvalidArgument("this string has an unknown escape"));
        }
        c = static_cast<char>(byte);
      }
    }
    text += c;
  }
  return text;
}

void TextScanner::List(std::string_view close, absl::FunctionRef<void()> item) {
  if (Take(close)) return;
  do {
    item();
  } while (Take(",") && !Sees(close));
  if (!Take(close)) FailExpecting(absl::StrCat("',' or '", close, "'"));
}

void TextScanner::SkipBrackets() {
  const size_t start = offset_;
  int64_t depth = 0;
  do {
    switch (Peek()) {
      case '"': RawString(); continue;
      case '-': TakeSpan(Sees("->") ? 2 : 1); continue;
      case '(':
      case '[':
      case '{':
      case '<': ++depth; break;
      case ')':
      case ']':
      case '}':
      case '>': --depth; break;
      default: break;
    }
    if (AtEnd()) return FailAt(start, InvalidArgument("this bracket is not closed"));
    TakeSpan(1);
  } while (depth > 0);
}

}  // namespace braze::mlir
