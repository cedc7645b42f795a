// Which of a table's first rows are titles, which is the header, and where the data start.
#ifndef TOFRO_CLI_READ_HEADER_H
#define TOFRO_CLI_READ_HEADER_H

#include "read/table.h"

// Sets `header` and `first_row` of a table whose columns have been surveyed.
void find_header(table *made, const table_hints *hints);

#endif
