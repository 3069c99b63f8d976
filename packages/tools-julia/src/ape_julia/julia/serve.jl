# The protocol that main.jl describes.

const TOKEN, LENGTH = 32, 10

function main()
    folders = [pwd(); ARGS]
    ENV["HOME"] = ENV["TMPDIR"] = pwd()
    requests, replies = duplicate(0), duplicate(1)
    close(stdin)
    redirect_stdin(devnull)
    redirect_stderr(stdout)
    empty!(ARGS)
    warm_up()
    serve(requests, replies, folders)
end

function serve(requests::Cint, replies::Cint, folders::Vector{String})
    originals, rules = map(survey, folders), make_rules(folders)
    shared = Shared()
    refuse_sockets()
    prctl(SET_CHILD_SUBREAPER, 1)
    prctl(SET_DUMPABLE, 0)
    GC.gc()
    @ccall malloc_trim(0::Csize_t)::Cint
    use_huge_pages()
    while true
        foreach(wipe, folders, originals)
        send(replies, receive(requests, TOKEN))
        # Forked before the call arrives, which then waits for nothing.
        from_fork, to_parent = pipe()
        mappings = code_mappings()
        fork = checked(@ccall(fork()::Cint), "fork")
        if fork == 0
            detach(shared, mappings)
            confine(rules)
            answer(requests, replies, to_parent)
        end
        shut(to_parent)
        mark = receive(from_fork, TOKEN)
        await(Poll(from_fork, POLLIN, 0), Poll(requests, POLLIN, 0))
        shut(from_fork)
        # The server reads the first reply only, so this one counts if the fork gave none.
        status = end_all(fork)
        reply(replies, mark, status & 0x7f == SIGKILL ? "killed" : "runtime_error", describe(status))
    end
end

"Take one call, run it, and end."
function answer(requests::Cint, replies::Cint, to_parent::Cint)
    mark = receive(requests, TOKEN)
    code = receive(requests, parse(Int, receive(requests, LENGTH)))
    shut(requests)
    send(to_parent, mark)
    send(replies, mark)
    status, text = evaluate(Main, code)
    Libc.flush_cstdio()
    reply(replies, mark, status, text)
    leave(0)
end

reply(fd, mark, status, text) = send(fd, string(mark, status, "\n", text, mark))

function describe(status)
    signal = status & 0x7f
    signal == 0 && return "The code exited Julia, with status $(status >> 8)"
    "Julia was ended by signal $signal. It may have run out of memory."
end

main()
