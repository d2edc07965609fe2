/* Tells AddressSanitizer which bytes of an allocation may be touched. In any other build the macros
 * compile to nothing. */
#ifndef APPSHARD_BASE_POISON_H
#define APPSHARD_BASE_POISON_H

/* gcc announces the sanitizer with a macro, and clang with a feature. */
#if defined(__SANITIZE_ADDRESS__)
#define HAS_ADDRESS_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define HAS_ADDRESS_SANITIZER 1
#endif
#endif

#ifdef HAS_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#define POISON(start, size) __asan_poison_memory_region((start), (size))
#define UNPOISON(start, size) __asan_unpoison_memory_region((start), (size))
#else
#define POISON(start, size) ((void)0)
#define UNPOISON(start, size) ((void)0)
#endif

#endif
