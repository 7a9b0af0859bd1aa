// Other threads may still be compiling or running when the host exits, so libbraze.so destroys no
// static object then. Braze has none that needs it, but LLVM has many. The linker sends the
// library's registrations here.

using Handler = void(void*);

int SystemAtExit(Handler* handler, void* object, void* library) __asm__("__real___cxa_atexit");
int AtExit(Handler* handler, void* object, void* library) __asm__("__wrap___cxa_atexit");
int AtExit(Handler* handler, void* object, void* library) {
  // std::atexit comes here too, with no object.
  return object == nullptr ? SystemAtExit(handler, object, library) : 0;
}
