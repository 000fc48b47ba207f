/* Writes sdk/python/vmm/_options.py, which is the table of options for the Python package. */
#pragma once

void python_table_print(void);
