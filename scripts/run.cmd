@echo off
rem Install vqlive if necessary, then run it with these arguments.
setlocal
call "%~dp0setup.cmd"
if errorlevel 1 exit /b 2
"%venv%\Scripts\vqlive.exe" %*
