// The two ends of a tile shape's scope.

#include "formats/traced/ops/table.h"

namespace tilefold::traced {
namespace {

Values begin_tiles(Call& call) {
  call.graph.tile_scopes().open(call.graph, {call.integers("sizes"), call.flag("for_products")});
  return {};
}

Values end_tiles(Call& call) {
  graph::TileScopes& scopes = call.graph.tile_scopes();
  scopes.close_to(scopes.depth() - 1);
  return {};
}

}  // namespace

Family tile_ops() { return {{"begin_tiles", begin_tiles}, {"end_tiles", end_tiles}}; }

}  // namespace tilefold::traced
