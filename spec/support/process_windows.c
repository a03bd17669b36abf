/* What the specs get from /proc and the shell on Linux. */
#include <lauxlib.h>
#include <lua.h>

#include <windows.h>

#include <psapi.h>
#include <tlhelp32.h>

#define MILLISECONDS_BEFORE_A_CHILD_HANGS 120000
#define TIMED_OUT 124

int luaopen_process_windows(lua_State *L);

static int l_threads(lua_State *L) {
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 entry = {sizeof entry};
  int count = 0;
  for (BOOL more = Thread32First(snapshot, &entry); more; more = Thread32Next(snapshot, &entry)) {
    count += entry.th32OwnerProcessID == GetCurrentProcessId();
  }
  CloseHandle(snapshot);
  lua_pushinteger(L, count);
  return 1;
}

/* A line for each mapped file and library. */
static int l_maps(lua_State *L) {
  luaL_Buffer lines;
  luaL_buffinit(L, &lines);
  MEMORY_BASIC_INFORMATION info;
  for (char *at = NULL; VirtualQuery(at, &info, sizeof info); at += info.RegionSize) {
    char name[1024];
    if (info.State == MEM_FREE || info.Type == MEM_PRIVATE || info.AllocationBase != at) continue;
    if (!GetMappedFileNameA(GetCurrentProcess(), at, name, sizeof name)) continue;
    luaL_addstring(&lines, name);
    luaL_addchar(&lines, '\n');
  }
  luaL_pushresult(&lines);
  return 1;
}

/* setenv(name, value or nil) */
static int l_setenv(lua_State *L) {
  SetEnvironmentVariableA(luaL_checkstring(L, 1), lua_tostring(L, 2));
  return 0;
}

/* run(script, output) runs this interpreter on a file, into another. Gives the exit status. */
static int l_run(lua_State *L) {
  char program[MAX_PATH];
  GetModuleFileNameA(NULL, program, sizeof program);
  const char *command = lua_pushfstring(L, "lua \"%s\"", luaL_checkstring(L, 1));
  SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
  HANDLE output =
      CreateFileA(luaL_checkstring(L, 2), GENERIC_WRITE, 0, &inherited, CREATE_ALWAYS, 0, NULL);
  STARTUPINFOA startup = {sizeof startup, .dwFlags = STARTF_USESTDHANDLES, .hStdOutput = output,
                          .hStdError = output};
  PROCESS_INFORMATION child;
  BOOL started = CreateProcessA(program, (char *)command, NULL, NULL, TRUE, DETACHED_PROCESS, NULL,
                                NULL, &startup, &child);
  CloseHandle(output);
  if (!started) return luaL_error(L, "cannot start %s", program);
  if (WaitForSingleObject(child.hProcess, MILLISECONDS_BEFORE_A_CHILD_HANGS) == WAIT_TIMEOUT) {
    TerminateProcess(child.hProcess, TIMED_OUT);
    WaitForSingleObject(child.hProcess, INFINITE);
  }
  DWORD status;
  GetExitCodeProcess(child.hProcess, &status);
  CloseHandle(child.hThread);
  CloseHandle(child.hProcess);
  lua_pushinteger(L, status);
  return 1;
}

static int l_use_one_processor(lua_State *L) {
  DWORD_PTR allowed, all;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  lua_pushboolean(L, SetProcessAffinityMask(GetCurrentProcess(), allowed & -allowed));
  return 1;
}

/* The processor time of all threads. */
static int l_seconds(lua_State *L) {
  FILETIME created, exited, kernel, user;
  GetProcessTimes(GetCurrentProcess(), &created, &exited, &kernel, &user);
  lua_pushnumber(L, ((double)kernel.dwLowDateTime + user.dwLowDateTime) / 1e7);
  return 1;
}

int luaopen_process_windows(lua_State *L) {
  static const luaL_Reg functions[] = {{"threads", l_threads},
                                       {"maps", l_maps},
                                       {"setenv", l_setenv},
                                       {"run", l_run},
                                       {"use_one_processor", l_use_one_processor},
                                       {"seconds", l_seconds},
                                       {NULL, NULL}};
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  return 1;
}
