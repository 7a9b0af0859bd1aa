func.func @newer_maps() {
  // The product needs 25 bits, so rounding it first would give zero.
  %a = stablehlo.constant dense<4097.0> : tensor<f32>
  %c = stablehlo.constant dense<-16785408.0> : tensor<f32>
  %fused = stablehlo.fma %a, %a, %c : tensor<f32>
  check.expect_eq_const %fused, dense<1.0> : tensor<f32>
  %n = stablehlo.constant dense<[-3.0, 13.0]> : tensor<2xf32>
  %power = stablehlo.exp2 %n : tensor<2xf32>
  check.expect_eq_const %power, dense<[0.125, 8192.0]> : tensor<2xf32>
  %back = stablehlo.log2 %power : tensor<2xf32>
  check.expect_eq %back, %n : tensor<2xf32>
  %z = stablehlo.constant dense<(0.0, 4.0)> : tensor<complex<f64>>
  %log = stablehlo.log2 %z : tensor<complex<f64>>
  check.expect_almost_eq_const %log, dense<(2.0, 2.26618)> : tensor<complex<f64>>
  %again = stablehlo.exp2 %log : tensor<complex<f64>>
  check.expect_almost_eq %again, %z : tensor<complex<f64>>
  %infinity = stablehlo.constant dense<(0x7F800000, 0.0)> : tensor<complex<f32>>
  %still = stablehlo.exp2 %infinity : tensor<complex<f32>>
  check.expect_eq %still, %infinity : tensor<complex<f32>>
  func.return
}

func.func @combiners_promote() {
  %x = stablehlo.constant dense<[100, 120, 90]> : tensor<3xi8>
  %zero = stablehlo.constant dense<0> : tensor<i8>
  %sum = "stablehlo.reduce"(%x, %zero) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<3xi8>, tensor<i8>) -> tensor<i32>
  check.expect_eq_const %sum, dense<310> : tensor<i32>
  %indices = stablehlo.constant dense<[[1], [1], [0]]> : tensor<3x1xi32>
  %scattered = "stablehlo.scatter"(%x, %indices, %x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<3xi8>, tensor<3x1xi32>, tensor<3xi8>) -> tensor<3xi32>
  check.expect_eq_const %scattered, dense<[190, 340, 90]> : tensor<3xi32>
  %source = stablehlo.constant dense<[127, 126]> : tensor<2xi8>
  %routed = "stablehlo.select_and_scatter"(%x, %source, %zero) ({
  ^bb0(%a: tensor<i8>, %b: tensor<i8>):
    %c = stablehlo.compare GE, %a, %b : (tensor<i8>, tensor<i8>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }, {
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {window_dimensions = array<i64: 2>} : (tensor<3xi8>, tensor<2xi8>, tensor<i8>) -> tensor<3xi32>
  check.expect_eq_const %routed, dense<[0, 253, 0]> : tensor<3xi32>
  func.return
}

func.func @older_ops() {
  %m = stablehlo.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %v = stablehlo.constant dense<[1, 0, 2]> : tensor<3xi32>
  %dot = stablehlo.dot %m, %v, precision = [DEFAULT, DEFAULT] : (tensor<2x3xi32>, tensor<3xi32>) -> tensor<2xi32>
  check.expect_eq_const %dot, dense<[7, 16]> : tensor<2xi32>
  %rows = stablehlo.broadcast %v, sizes = [2] : (tensor<3xi32>) -> tensor<2x3xi32>
  check.expect_eq_const %rows, dense<[[1, 0, 2], [1, 0, 2]]> : tensor<2x3xi32>
  %scaled = stablehlo.einsum %m, %rows, config = "ij,kj->ji" : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<3x2xi32>
  check.expect_eq_const %scaled, dense<[[2, 8], [0, 0], [12, 24]]> : tensor<3x2xi32>
  %sums = stablehlo.unary_einsum %m, config = "ij->j" : (tensor<2x3xi32>) -> tensor<3xi32>
  check.expect_eq_const %sums, dense<[5, 7, 9]> : tensor<3xi32>
  %columns = "stablehlo.torch_index_select"(%m, %v) {dim = 1 : i64, batch_dims = 0 : i64} : (tensor<2x3xi32>, tensor<3xi32>) -> tensor<2x3xi32>
  check.expect_eq_const %columns, dense<[[2, 1, 3], [5, 4, 6]]> : tensor<2x3xi32>
  func.return
}

func.func @convolution_with_every_clause() {
  %x = stablehlo.constant dense<[[[1], [2], [3], [4]]]> : tensor<1x4x1xi32>
  %w = stablehlo.constant dense<[[[1, 10]]]> : tensor<1x1x2xi32>
  // Dilated and cut: 0 2 0 3 0 4 0. The kernel is 10 _ _ 1.
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[o, i, 0]->[f, b, 0],
      window = {stride = [1], pad = [[-1, 1]], lhs_dilate = [2], rhs_dilate = [3], reverse = [true]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<1x4x1xi32>, tensor<1x1x2xi32>) -> tensor<1x1x4xi32>
  check.expect_eq_const %y, dense<[[[3, 20, 4, 30]]]> : tensor<1x1x4xi32>
  func.return
}

func.func @sizes_are_computed() {
  %x = stablehlo.constant dense<[1, 2, 3, 4, 5]> : tensor<5xi32>
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<5xi32>) -> tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %half = stablehlo.divide %n, %two : tensor<i32>
  %front = stablehlo.set_dimension_size %x, %half, dim = 0 : (tensor<5xi32>, tensor<i32>) -> tensor<?xi32, #stablehlo.bounds<5>>
  %start = stablehlo.reshape %half : (tensor<i32>) -> tensor<1xi32>
  %limit = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %odd = stablehlo.real_dynamic_slice %x, %start, %limit, %start : (tensor<5xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xi32>
  %sum = stablehlo.add %front, %odd : (tensor<?xi32, #stablehlo.bounds<5>>, tensor<?xi32>) -> tensor<2xi32>
  check.expect_eq_const %sum, dense<[4, 7]> : tensor<2xi32>
  func.return
}

func.func @batch_norm() {
  %x = stablehlo.constant dense<[[1.0, 10.0], [3.0, 30.0]]> : tensor<2x2xf32>
  %scale = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %offset = stablehlo.constant dense<[0.0, 5.0]> : tensor<2xf32>
  %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 0.0 : f32, feature_index = 1 : i64} : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  check.expect_almost_eq_const %y, dense<[[-1.0, 3.0], [1.0, 7.0]]> : tensor<2x2xf32>
  %z = "stablehlo.batch_norm_inference"(%x, %scale, %offset, %mean, %variance) {epsilon = 3.0 : f32, feature_index = 1 : i64} : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  check.expect_almost_eq_const %z, dense<[[-0.5, 3.02934], [0.5, 6.97066]]> : tensor<2x2xf32>
  %grad:3 = "stablehlo.batch_norm_grad"(%x, %scale, %mean, %variance, %x) {epsilon = 0.0 : f32, feature_index = 1 : i64} : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  check.expect_almost_eq_const %grad#1, dense<[2.0, 20.0]> : tensor<2xf32>
  check.expect_almost_eq_const %grad#2, dense<[4.0, 40.0]> : tensor<2xf32>
  func.return
}

func.func @dot_accumulates_as_its_algorithm_says() {
  %x = stablehlo.constant dense<[1.0e8, 1.0, -1.0e8, 1.0]> : tensor<4xf32>
  %ones = stablehlo.constant dense<1.0> : tensor<4xf32>
  %sum = stablehlo.dot_general %x, %ones, contracting_dims = [0] x [0], algorithm = <
    lhs_precision_type = f64, rhs_precision_type = f64, accumulation_type = f64, lhs_component_count = 1,
    rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false
  > : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>
  check.expect_eq_const %sum, dense<2.0> : tensor<f32>
  func.return
}
