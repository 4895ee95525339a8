// Log-probability of each row's label.
!TxV = tensor<?x?xf32>  // T, V
!Tx1_i64 = tensor<?x1xi64>  // T, 1
!Tx1 = tensor<?x1xf32>  // T, 1
!TxVx1 = tensor<?x?x1xf32>  // T, V, 1
!Tx1_i32 = tensor<?x1xi32>  // T, 1
!Tx1x1 = tensor<?x1x1xf32>  // T, 1, 1

func.func @main(%x: !TxV, %label: !Tx1_i64) -> !Tx1 {
  %top = tosa.reduce_max %x axis(1) : (!TxV) -> !Tx1
  %below = tosa.sub %x, %top : (!TxV, !Tx1) -> !TxV
  %e = tosa.exp %below : (!TxV) -> !TxV
  %total = tosa.reduce_sum %e axis(1) : (!TxV) -> !Tx1
  %log = tosa.log %total : (!Tx1) -> !Tx1
  %l = tosa.sub %below, %log : (!TxV, !Tx1) -> !TxV
  %T = tosa.dim %x axis(0) : (!TxV) -> !tosa.shape<1>
  %V = tosa.dim %x axis(1) : (!TxV) -> !tosa.shape<1>
  %unit = tosa.const_shape values(dense<[1]> : tensor<1xindex>) : () -> !tosa.shape<1>
  %table_shape = tosa.concat_shape %T, %V, %unit : (!tosa.shape<1>, !tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<3>
  %table = tosa.reshape %l, %table_shape : (!TxV, !tosa.shape<3>) -> !TxVx1
  %index = tosa.cast %label : (!Tx1_i64) -> !Tx1_i32
  %g = tosa.gather %table, %index : (!TxVx1, !Tx1_i32) -> !Tx1x1
  %column_shape = tosa.const_shape values(dense<[-1, 1]> : tensor<2xindex>) : () -> !tosa.shape<2>
  %column = tosa.reshape %g, %column_shape : (!Tx1x1, !tosa.shape<2>) -> !Tx1
  %zero = tosa.const values(dense<0.0> : tensor<1xf32>) : () -> tensor<1xf32>
  %y = tosa.negate %column, %zero, %zero : (!Tx1, tensor<1xf32>, tensor<1xf32>) -> !Tx1
  return %y : !Tx1
}
