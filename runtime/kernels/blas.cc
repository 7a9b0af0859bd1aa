#include "runtime/kernels/blas.h"

#include <cblas.h>
#include <f77blas.h>

#include <tuple>
#include <type_traits>

namespace braze {
namespace {

template <typename T>
using Real = decltype(std::real(T{}));

template <typename T>
constexpr bool kIsReal = std::is_floating_point_v<T>;

// Of a routine's s, d, c and z forms, the one for T.
template <typename T, typename... Forms>
auto For(Forms... forms) {
  return std::get<(kIsReal<T> ? 0 : 2) + std::is_same_v<Real<T>, double>>(std::tuple(forms...));
}

// CBLAS takes real scalars by value and complex ones by address.
template <typename T>
auto Scalar(const T& value) {
  if constexpr (kIsReal<T>) {
    return value;
  } else {
    return &value;
  }
}

blasint Int(int64_t value) { return static_cast<blasint>(value); }

CBLAS_TRANSPOSE Flag(Reading reading) {
  if (reading == Reading::kPlain) return CblasNoTrans;
  return reading == Reading::kTransposed ? CblasTrans : CblasConjTrans;
}

}  // namespace

template <typename T>
void Blas<T>::Multiply(T alpha, Matrix<T> a, Reading read_a, Matrix<T> b, Reading read_b, T beta,
                       Matrix<T> c) {
  const int64_t depth = read_a == Reading::kPlain ? a.columns : a.rows;
  For<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm)(
      CblasRowMajor, Flag(read_a), Flag(read_b), Int(c.rows), Int(c.columns), Int(depth),
      Scalar(alpha), a.data, Int(a.stride), b.data, Int(b.stride), Scalar(beta), c.data,
      Int(c.stride));
}

template <typename T>
void Blas<T>::SubtractSquare(Matrix<T> a, Matrix<T> c) {
  For<T>(cblas_ssyrk, cblas_dsyrk, cblas_cherk, cblas_zherk)(
      CblasRowMajor, CblasLower, CblasNoTrans, Int(c.rows), Int(a.columns), -1, a.data,
      Int(a.stride), 1, c.data, Int(c.stride));
}

template <typename T>
void Blas<T>::Solve(const TriangularSystem& system, Matrix<T> a, Matrix<T> b) {
  const T one = 1;
  For<T>(cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm)(
      CblasRowMajor, system.left_side ? CblasLeft : CblasRight,
      system.lower ? CblasLower : CblasUpper, Flag(system.reading),
      system.unit_diagonal ? CblasUnit : CblasNonUnit, Int(b.rows), Int(b.columns), Scalar(one),
      a.data, Int(a.stride), b.data, Int(b.stride));
}

template <typename T>
bool Blas<T>::Cholesky(Matrix<T> a) {
  // Our lower triangle is LAPACK's upper one.
  char triangle = 'U';
  blasint order = Int(a.rows);
  blasint stride = Int(a.stride);
  blasint failed_at = 0;
  For<T>(spotrf_, dpotrf_, cpotrf_, zpotrf_)(&triangle, &order, reinterpret_cast<Real<T>*>(a.data),
                                             &stride, &failed_at);
  // OpenBLAS lets NaN pass, and it spreads to the last pivot.
  return failed_at == 0 && std::real(a(order - 1, order - 1)) > 0;
}

template <typename T>
void Blas<T>::TransposedLu(Matrix<T> transposed, int32_t* pivots) {
  blasint rows = Int(transposed.columns);
  blasint columns = Int(transposed.rows);
  blasint stride = Int(transposed.stride);
  blasint singular_at = 0;
  For<T>(sgetrf_, dgetrf_, cgetrf_, zgetrf_)(
      &rows, &columns, reinterpret_cast<Real<T>*>(transposed.data), &stride, pivots, &singular_at);
}

template struct Blas<float>;
template struct Blas<double>;
template struct Blas<std::complex<float>>;
template struct Blas<std::complex<double>>;

}  // namespace braze
