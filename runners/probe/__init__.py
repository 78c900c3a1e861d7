"""The code that runs inside a build's interpreter, and what an adapter's author imports.

    from zoowatch_probe.adapter import Adapter, Program

The modules `adapter`, `trace` and `factories` are public. The package runs on Python 3.8 and
later, and imports nothing of `zoowatch`, which a build's interpreter does not have.

A probe keeps compilers out of the driver's process. It loads one service, and then forks for each
request: see `server.fork_server`. `job.service` and `job.coverage_service` run in the build's
interpreter, and `references.service` in zoowatch's, with one probe for each framework.
"""
