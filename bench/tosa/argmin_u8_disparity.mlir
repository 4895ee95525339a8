// Stereo matching: the cheapest disparity of each pixel.
// Only rescale takes unsigned values in TOSA, so it moves them down by 128 first.
!HxWxD_ui8 = tensor<?x?x?xui8>  // H, W, D
!HxWxD_i8 = tensor<?x?x?xi8>  // H, W, D
!HxW_i64 = tensor<?x?xi64>  // H, W

func.func @main(%x: !HxWxD_ui8) -> !HxW_i64 {
  %multiplier = tosa.const values(dense<1073741824> : tensor<1xi32>) : () -> tensor<1xi32>
  %shift = tosa.const values(dense<30> : tensor<1xi8>) : () -> tensor<1xi8>
  %middle = tosa.const values(dense<-128> : tensor<1xi8>) : () -> tensor<1xi8>
  %zero = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %s = tosa.rescale %x, %multiplier, %shift, %middle, %zero scale32(true) rounding_mode<SINGLE_ROUND> per_channel(false) input_unsigned(true) output_unsigned(false) : (!HxWxD_ui8, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> !HxWxD_i8
  %y = tosa.argmin %s axis(2) : (!HxWxD_i8) -> !HxW_i64
  return %y : !HxW_i64
}
