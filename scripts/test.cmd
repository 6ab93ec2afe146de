@echo off
rem Install the test dependencies if necessary, then run pytest with these arguments.
setlocal
call "%~dp0setup.cmd" dev
if errorlevel 1 exit /b 2
cd /d "%root%"
"%venv%\Scripts\python.exe" -m pytest %*
