#include "rom_common.h"

void *rom_allocate(int count, size_t size)
{
    void *memory = calloc((size_t)count + 1, size);
    if (!memory)
        Error("fluent-rom: out of memory.\n");
    return memory;
}

void rom_stop_if(const char *problem)
{
    int stop = problem != NULL;
    host_to_node_int_1(stop);
    if (stop)
        Error("fluent-rom: %s\n", problem ? problem : "stopped by the host.");
}

void rom_sum(real *values, int count)
{
#if RP_NODE
    real *work = rom_allocate(count, sizeof(real));
    PRF_GRSUM(values, count, work);
    free(work);
#endif
    node_to_host_real(values, count);
}

RomWalls rom_walls(const char *name)
{
    RomWalls walls = {0, {0}};
    const char *problem = NULL;
#if !RP_NODE
    walls.count = rom_list_length(name);
    if (walls.count > ROM_MOST_WALLS)
        problem = "over 256 walls are listed. Merge some of the zones.";
    for (int i = 0; i < walls.count && !problem; i++) {
        walls.ids[i] = RP_Get_List_Ref_Int(name, i);
        Thread *wall = Lookup_Thread(Get_Domain(1), walls.ids[i]);
        if (!wall || THREAD_TYPE(wall) != THREAD_F_WALL)
            problem = "a listed zone is not a wall of this case. Check rom-settings.scm.";
    }
#else
    (void)name;
#endif
    rom_stop_if(problem);
    host_to_node_int_1(walls.count);
    host_to_node_int(walls.ids, ROM_MOST_WALLS);
    return walls;
}

#if !RP_HOST
real rom_shear_force(face_t face, Thread *wall, int axis)
{
    /* Fluent stores the force on the fluid, and none in inviscid flow. */
    if (!THREAD_STORAGE(wall, SV_WALL_SHEAR))
        return 0;
    return -F_STORAGE_R_N3V(face, wall, SV_WALL_SHEAR)[axis];
}
#endif

#if !RP_NODE
double rom_setting(const char *name, double otherwise)
{
    return RP_Variable_Exists_P(name) ? RP_Get_Float(name) : otherwise;
}

int rom_list_length(const char *name)
{
    return RP_Variable_Exists_P(name) ? RP_Get_List_Length(name) : 0;
}

int rom_close(FILE *file)
{
    int failed = ferror(file);
    return fclose(file) == 0 && !failed;
}

static int rom_exists(const char *name)
{
    FILE *file = fopen(name, "r");
    if (file)
        fclose(file);
    return file != NULL;
}

/* Copy the whole rows of earlier steps, if `copy` is given. Says whether the file holds no more. */
static int rom_earlier_rows(const RomTable *table, FILE *file, FILE *copy)
{
    char line[ROM_LONGEST_LINE];
    double time, limit = CURRENT_TIME - CURRENT_TIMESTEP / 4;
    for (const char *rest = table->header; *rest; rest += strlen(line))
        if (!fgets(line, sizeof line, file) || !*line || strncmp(line, rest, strlen(line)))
            return 0;
    while (fgets(line, sizeof line, file)) {
        if (!strchr(line, '\n') || sscanf(line, table->time_format, &time) != 1 || time > limit)
            return 0;
        if (copy)
            fprintf(copy, "%s", line);
    }
    return 1;
}

/* A run that goes back in time replaces later rows. The old file is kept whole as NAME.N.bak. */
static int rom_drop_later_rows(const RomTable *table)
{
    FILE *file = fopen(table->name, "r");
    if (!file)
        return 1;
    int in_order = rom_earlier_rows(table, file, NULL);
    fclose(file);
    if (in_order)
        return 1;

    char backup[ROM_LONGEST_LINE];
    int number = 0;
    do
        sprintf(backup, "%s.%d.bak", table->name, ++number);
    while (rom_exists(backup));
    if (rename(table->name, backup) != 0 || !(file = fopen(backup, "r")))
        return 0;
    Message("\nfluent-rom: %s continues from here; the old file is now %s.\n", table->name, backup);

    FILE *copy = fopen(table->name, "w");
    if (copy) {
        fprintf(copy, "%s", table->header);
        rom_earlier_rows(table, file, copy);
    }
    fclose(file);
    return copy && rom_close(copy);
}

FILE *rom_append(RomTable *table)
{
    if ((!table->written || CURRENT_TIME <= table->last_time) && !rom_drop_later_rows(table))
        return NULL;
    int is_new = !rom_exists(table->name);
    FILE *file = fopen(table->name, "a");
    if (!file)
        return NULL;
    if (is_new)
        fprintf(file, "%s", table->header);
    table->written = 1;
    table->last_time = CURRENT_TIME;
    return file;
}
#endif
