// Which signatures form one finding, and which finding an ID means.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "corpus/database.h"

namespace diverge {

// The IDs of one finding's signatures: its own first, the rest in order.
using Group = std::vector<std::string>;

std::vector<Group> load_groups(Database& database);

// The one group with a member that starts with `prefix`. Throws BadInput if there are more, or none.
Group find_group(Database& database, std::string_view prefix);

// The short hash that serves as the ID of a signature or a program.
std::string short_id(std::string_view text);

}  // namespace diverge
