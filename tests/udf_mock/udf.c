#include "udf.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

Domain mock;
static jmp_buf top_level;

/* Call a hook as Fluent does: an error returns to the top level. */
void mock_call(void (*hook)(void))
{
    mock.error[0] = 0;
    if (!setjmp(top_level))
        hook();
}

void Error(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(mock.error, sizeof mock.error, format, values);
    va_end(values);
    longjmp(top_level, 1);
}

void Message(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
}

Thread *Lookup_Thread(Domain *domain, int id)
{
    for (int i = 0; i < domain->count; i++)
        if (domain->zones[i].id == id)
            return domain->zones + i;
    return NULL;
}

int PRF_GISUM1(int value)
{
    mock.transfer(MOCK_SUM, &value, 1, 'i');
    return value;
}
