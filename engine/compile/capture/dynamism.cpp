#include "engine/compile/capture/dynamism.h"

namespace diverge::compile {

bool Dynamism::observe(const symbolic::Source& source, int64_t value) {
  if (mode_ != Dynamic::Automatic) return mode_ == Dynamic::On;
  for (Sighting& sighting : sightings_) {
    if (sighting.source != source) continue;
    sighting.has_changed |= sighting.value != value;
    return sighting.has_changed;
  }
  sightings_.push_back({source, value});
  return false;
}

}  // namespace diverge::compile
