/* SPDX-License-Identifier: MIT */
/* Loading a plug-in. */
#ifndef AQ_BASE_PLUGIN_H
#define AQ_BASE_PLUGIN_H

/*
 * Returns @symbol of the plug-in @file, which stays loaded, or NULL. *@cause is
 * the loader's message if the file could not be loaded, and otherwise NULL.
 */
const void *aq_plugin_symbol(const char *file, const char *symbol, const char **cause);

#endif /* AQ_BASE_PLUGIN_H */
