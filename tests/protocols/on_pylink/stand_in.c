/* Preloaded, this takes the place of those functions of SR Research's core library that would talk
 * to a Host PC. pylink above it is the real one, and so is the rest of the core.
 *
 * Each function calls its pointer `host_NAME`, which host.py sets. While that is null it calls the
 * core's own function, so pylink's dummy mode works as it does without this library.
 */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

static void *core(const char *name) {
    return dlsym(dlopen("libeyelink_core-2.0.so.0", RTLD_LAZY | RTLD_NOLOAD), name);
}

#define RELAY(type, name, parameters, arguments)                                 \
    type(*host_##name) parameters;                                               \
    type name parameters {                                                       \
        return (host_##name ? host_##name : (type(*) parameters)core(#name))arguments; \
    }

RELAY(short, set_eyelink_address, (char *address), (address))
RELAY(short, eyelink_is_connected, (void), ())
RELAY(short, eyelink_close, (short tell), (tell))
RELAY(short, eyelink_get_tracker_version, (char *text), (text))
RELAY(double, eyelink_tracker_double_usec, (void), ())
RELAY(void, pump_delay, (unsigned ms), (ms))
RELAY(void, set_offline_mode, (void), ())
RELAY(short, eyelink_read_request, (char *name), (name))
RELAY(short, eyelink_read_reply, (char *text), (text))
RELAY(short, eyelink_send_message_ex, (int time, char *text), (time, text))
RELAY(short, open_data_file, (char *name), (name))
RELAY(short, close_data_file, (void), ())
RELAY(int, receive_data_file_feedback64, (char *from, char *to, short is_folder, void *progress),
      (from, to, is_folder, progress))
RELAY(short, start_recording, (short a, short b, short c, short d), (a, b, c, d))
RELAY(void, stop_recording, (void), ())
RELAY(short, check_recording, (void), ())
RELAY(short, eyelink_get_next_data, (void *item), (item))
RELAY(short, eyelink_get_float_data, (void *item), (item))
RELAY(short, do_tracker_setup, (void), ())
RELAY(void, exit_calibration, (void), ())
RELAY(int, eyelink_draw_cross_hair, (void *info), (info))

/* Mode 0 would dial. It never reaches the core, whether or not there is a host. */
short (*host_open_eyelink_connection)(void);
short open_eyelink_connection(short mode) {
    if (mode != 0)
        return ((short (*)(short))core("open_eyelink_connection"))(mode);
    return host_open_eyelink_connection ? host_open_eyelink_connection() : -1;
}

/* The text is a printf format here as it is in the core, with all that follows from that. */
short (*host_eyecmd_printf)(char *);
short eyecmd_printf(const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (host_eyecmd_printf)
        return host_eyecmd_printf(text);
    return ((short (*)(const char *, ...))core("eyecmd_printf"))("%s", text);
}
