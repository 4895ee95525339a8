#include "graph/composites/activations.h"

#include "formats/onnx/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"

namespace tilefold::onnx {
namespace {

template <Value (*kFunction)(Value)>
Value plain(Call& call) {
  return kFunction(call.input(0));
}

Value import_celu(Call& call) {
  const double alpha = call.real("alpha", 1);
  return elu(call.input(0), alpha, 1, alpha);
}

Value import_elu(Call& call) { return elu(call.input(0), call.real("alpha", 1)); }

Value import_selu(Call& call) {
  return elu(call.input(0), call.real("alpha", 1.67326319F), call.real("gamma", 1.05070102F));
}

Value import_hard_sigmoid(Call& call) {
  return hard_sigmoid(call.input(0), call.real("alpha", 0.2F), call.real("beta", 0.5F));
}

Value import_leaky_relu(Call& call) {
  const Value x = widen_float(call.input(0));
  return narrow(leaky_relu(x, like(x, call.real("alpha", 0.01F))), call.input(0).type());
}

Value import_prelu(Call& call) {
  const Value x = call.input(0);
  return leaky_relu(x, broadcast_to(call.input(1), x.shape()));
}

Value import_shrink(Call& call) {
  return shrink(call.input(0), call.real("lambd", 0.5F), call.real("bias", 0));
}

Value import_thresholded_relu(Call& call) {
  return thresholded_relu(call.input(0), call.real("alpha", 1));
}

Value chosen_gelu(Call& call, Value x) {
  return call.choice("approximate", {"none", "tanh"}) == "tanh" ? gelu_tanh(x) : gelu(x);
}

Value chosen_swish(Call& call, Value x) { return swish(x, call.real("alpha", 1)); }

template <Value (*kActivate)(Call&, Value)>
Value ungated(Call& call) {
  return kActivate(call, call.input(0));
}

template <Value (*kActivate)(Call&, Value)>
Value gated(Call& call) {
  const Value gate = call.input(0), linear = call.input(1);
  require_shape(linear, gate.shape(), "the second input");
  return narrow(kActivate(call, widen_float(gate)) * widen_float(linear), gate.type());
}

}  // namespace

Family activation_ops() {
  return {"Activations",
          {
              {"Celu", 12, import_celu},
              {"Elu", 6, import_elu},
              {"GeGLU", 29, gated<chosen_gelu>},
              {"Gelu", 20, ungated<chosen_gelu>},
              {"HardSigmoid", 6, import_hard_sigmoid},
              {"HardSwish", 14, plain<graph::hard_swish>},
              {"LeakyRelu", 6, import_leaky_relu},
              {"Mish", 18, plain<graph::mish>},
              {"PRelu", 7, import_prelu},
              {"Relu", 6, plain<graph::relu>},
              {"Selu", 6, import_selu},
              {"Shrink", 9, import_shrink},
              {"Sigmoid", 6, plain<graph::sigmoid>},
              {"Softplus", 1, plain<graph::softplus>},
              {"Softsign", 1, plain<graph::softsign>},
              {"SwiGLU", 28, gated<chosen_swish>},
              {"Swish", 24, ungated<chosen_swish>},
              {"ThresholdedRelu", 10, import_thresholded_relu},
          }};
}

}  // namespace tilefold::onnx
