/* Small macros and inline functions that every part uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (MIB * KIB)
#define BIT(n) (UINT64_C(1) << (n))

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH(item, array)                                                               \
	for (__typeof__ (&(array)[0])(item) = (array); (item) < (array) + ARRAY_LEN(array); \
	     (item)++)
/* Iterates over a struct that has an array of pointers, `items`, and their `count`. */
#define FOR_EACH_IN(item, set)                                                              \
	for (__typeof__((set)->items[0])(item), *item##_at = (set)->items;                  \
	     item##_at && item##_at < (set)->items + (set)->count && ((item) = *item##_at); \
	     item##_at++)
/* Iterates over a NULL-terminated list of strings. The list itself may be NULL. */
#define FOR_EACH_TEXT(item, list) \
	for (const char *const *(item) = (list); (item) && *(item); (item)++)
#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define PACKED __attribute__((packed))
#define AUTO_FREE __attribute__((cleanup(free_pointed)))
#define AUTO_FCLOSE __attribute__((cleanup(fclose_pointed)))

static inline void free_pointed(void *pointer)
{
	free(*(void **)pointer);
}

static inline void fclose_pointed(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline uint64_t align_down(uint64_t value, uint64_t unit)
{
	return value - value % unit;
}

static inline uint64_t align_up(uint64_t value, uint64_t unit)
{
	return align_down(value + unit - 1, unit);
}

/* Whether [offset, offset + size) lies within [0, limit). Safe against overflow. */
static inline bool range_fits(uint64_t offset, uint64_t size, uint64_t limit)
{
	return offset <= limit && size <= limit - offset;
}

static inline bool bit_test(const uint8_t *bits, uint64_t index)
{
	return bits[index / 8] & BIT(index % 8);
}

static inline void bit_set(uint8_t *bits, uint64_t index)
{
	bits[index / 8] |= (uint8_t)BIT(index % 8);
}

static inline void bit_clear(uint8_t *bits, uint64_t index)
{
	bits[index / 8] &= (uint8_t)~BIT(index % 8);
}
