"""Defines kBuildId. The linker's own id would differ between the library and the command line."""

_COMMAND = """
digest=$(cat "${@:2}" | sha256sum)
printf '#include "api/saved/build_id.h"\\nconst char* const braze::saved::kBuildId = "%.24s";\\n' "$digest" >"$1"
"""

def _build_id(ctx):
    linked = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    files = list(ctx.files.srcs)
    for linker_input in linked.linking_context.linker_inputs.to_list():
        for library in linker_input.libraries:
            files += library.pic_objects or library.objects or []
    ctx.actions.run_shell(
        inputs = files,
        outputs = [ctx.outputs.out],
        arguments = [file.path for file in [ctx.outputs.out] + files],
        command = "set -o pipefail -e" + _COMMAND,
        use_default_shell_env = True,
    )

build_id = rule(
    implementation = _build_id,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo], doc = "Libraries, with all that they link."),
        "out": attr.output(),
        "srcs": attr.label_list(allow_files = True, doc = "Of the libraries that link the id."),
    },
)
