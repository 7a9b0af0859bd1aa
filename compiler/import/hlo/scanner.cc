#include "compiler/import/hlo/scanner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "runtime/status.h"

namespace braze::hlo {
namespace {

bool IsWordCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-' || c == '+';
}

}  // namespace

void Diagnosis::Report(std::string_view at, absl::Status error) {
  if (!ok() || error.ok()) return;
  cause = std::move(error);
  where = at.data();
}

std::string_view Scanner::Take(size_t length) {
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(taken.size());
  return taken;
}

std::string_view Scanner::Rest() {
  while (!rest_.empty()) {
    if (!ok()) {
      Take(rest_.size());
    } else if (absl::ascii_isspace(rest_[0])) {
      rest_.remove_prefix(1);
    } else if (rest_.starts_with("//")) {
      Take(rest_.find_first_of("\r\n"));
    } else if (rest_.starts_with("/*")) {
      const size_t end = rest_.find("*/", 2);
      if (end == std::string_view::npos) Fail(rest_, InvalidArgument("this comment has no end"));
      Take(end + 2);
    } else {
      break;
    }
  }
  return rest_;
}

void Scanner::Expected(std::string_view what) {
  const std::string_view rest = Rest();
  const std::string_view word = Scanner(*this).Word();
  const std::string found = absl::CHexEscape(word.empty() ? rest.substr(0, 1) : word.substr(0, 40));
  Fail(rest, InvalidArgument("expected ", what, ", but ",
                             rest.empty() ? "the text ends" : absl::StrCat("found '", found, "'")));
}

bool Scanner::Accept(char punctuation) {
  if (Peek() != punctuation) return false;
  rest_.remove_prefix(1);
  return true;
}

void Scanner::Expect(char punctuation) {
  if (!Accept(punctuation)) Expected(std::string{'\'', punctuation, '\''});
}

bool Scanner::AcceptWord(std::string_view word) {
  if (Scanner(*this).Word() != word) return false;
  Word();
  return true;
}

std::string_view Scanner::Word() {
  const std::string_view rest = Rest();
  return Take(std::ranges::find_if_not(rest, IsWordCharacter) - rest.begin());
}

std::string_view Scanner::Name(std::string_view what) {
  Accept('%');
  const std::string_view name = Word();
  if (name.empty()) Expected(what);
  return name;
}

int64_t Scanner::Integer() {
  const Scanner before = *this;
  int64_t value = 0;
  if (absl::SimpleAtoi(Word(), &value)) return value;
  Scanner(before).Expected("a 64-bit integer");
  return 0;
}

size_t Scanner::StringLength(size_t start) {
  for (size_t end = start + 1; end < rest_.size(); ++end) {
    if (rest_[end] == '"') return end + 1 - start;
    if (rest_[end] == '\\') ++end;
  }
  Fail(rest_.substr(start), InvalidArgument("this string has no end"));
  return rest_.size() - start;
}

std::string Scanner::String() {
  if (Peek() != '"') Expected("a string");
  if (!ok()) return "";
  const std::string_view quoted = Take(StringLength(0));
  std::string text;
  if (ok() && !absl::CUnescape(quoted.substr(1, quoted.size() - 2), &text)) {
    Fail(quoted, InvalidArgument("this string has a bad escape sequence"));
  }
  return text;
}

std::string_view Scanner::RawValue() {
  Rest();
  int64_t depth = 0;
  size_t length = 0;
  while (length < rest_.size()) {
    const char c = rest_[length];
    const bool closes = c == '}' || c == ')' || c == ']';
    if (depth == 0 && (closes || c == ',' || absl::ascii_isspace(c))) break;
    if (c == '{' || c == '(' || c == '[') ++depth;
    if (closes) --depth;
    length += c == '"' ? StringLength(length) : 1;
  }
  if (depth != 0) Fail(rest_, InvalidArgument("this bracket is never closed"));
  return Take(length);
}

void Scanner::List(char open, char close, absl::FunctionRef<void()> item) {
  Expect(open);
  if (Accept(close)) return;
  do {
    item();
  } while (Accept(','));
  if (!Accept(close)) Expected(std::string("',' or '") + close + "'");
}

Dims Scanner::Integers(char open, char close) {
  Dims values;
  List(open, close, [&] { values.push_back(Integer()); });
  return values;
}

}  // namespace braze::hlo
