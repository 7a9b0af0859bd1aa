// What passes say about their decisions, for the report. A pass speaks at the very place where it
// decides, so a reason cannot drift from the logic.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/ir/graph.h"

namespace braze {

// Reasons are string literals.
class Remarks {
 public:
  struct Remark {
    // Null for all products.
    OriginPtr product;
    // Null for all of its users.
    OriginPtr user;
    Op user_op = Op::kAdd;
    // Empty where the user was taken in.
    std::string_view reason;
  };

  // `reason` is a clause, such as "it has one row".
  void TakesNoEpilogue(const Node& product, std::string_view reason) {
    if (product.origin != nullptr) all_.push_back({.product = product.origin, .reason = reason});
  }
  void NothingTakesEpilogues(std::string_view reason) { all_.push_back({.reason = reason}); }

  // `reason` follows the name of the user's op, as "is not elementwise" does.
  void Refused(const Node& product, const Node& user, std::string_view reason) {
    if (product.origin == nullptr || user.origin == nullptr) return;
    all_.push_back({product.origin, user.origin, user.op, reason});
  }
  // The product's node does the user's work, perhaps with no node left to show it.
  void Absorbed(const Node& product, const Node& user) { Refused(product, user, ""); }

  const std::vector<Remark>& all() const { return all_; }

 private:
  std::vector<Remark> all_;
};

}  // namespace braze
